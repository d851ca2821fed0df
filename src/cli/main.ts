#!/usr/bin/env node
import { createRequire } from 'node:module';

interface Command {
  usage: string;
  summary: string;
  load(): Promise<{ run(args: string[]): Promise<number> }>;
}

const COMMANDS = new Map<string, Command>([
  ['serve', { usage: 'serve', summary: 'Run the relay', load: () => import('./serve.ts') }],
  [
    'demo',
    {
      usage: 'demo',
      summary: 'Watch two agents exchange mail through a temporary relay',
      load: () => import('./demo.ts'),
    },
  ],
  [
    'check',
    {
      usage: 'check URL',
      summary: 'Walk any Pickup 3.0 mediator through a whole exchange',
      load: () => import('./check.ts'),
    },
  ],
  [
    'bench',
    {
      usage: 'bench',
      summary: 'Put a mediator under load and account for every message',
      load: () => import('./bench.ts'),
    },
  ],
  [
    'admin',
    {
      usage: 'admin ACTION',
      summary: 'See how mail flows in a running relay; look up, purge or block an account',
      load: () => import('./admin.ts'),
    },
  ],
  ['keygen', { usage: 'keygen FILE', summary: 'Write new keys for RELAY_KEY_FILE', load: () => import('./keygen.ts') }],
]);

const HELP = `Usage: pickup-relay COMMAND [flags]

${[...COMMANDS.values()].map(({ usage, summary }) => `  ${usage.padEnd(14)}${summary}`).join('\n')}

Each command answers --help.`;

async function main([name = '--help', ...args]: string[]): Promise<number> {
  const command = COMMANDS.get(name.toLowerCase());
  if (command) return (await command.load()).run(args);
  if (['--version', '-v'].includes(name)) console.log(createRequire(import.meta.url)('../../package.json').version);
  else if (['--help', '-h', 'help'].includes(name)) console.log(HELP);
  else throw new Error(`There is no command "${name}": use ${[...COMMANDS.keys()].join(', ')} or --help`);
  return 0;
}

process.exitCode = await main(process.argv.slice(2)).catch((error: Error) => {
  console.error(`pickup-relay: ${error.message.replaceAll('\n', ' ')}`);
  return 1;
});
