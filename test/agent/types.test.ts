import { spawnSync } from 'node:child_process';
import { expect, test } from 'vitest';

test('the compiler holds a program to the closed sets of types and operations', () => {
  const flags =
    '--ignoreConfig --noEmit --strict --skipLibCheck --allowImportingTsExtensions --module nodenext --types node';
  const compiler = ['node_modules/typescript/bin/tsc', ...flags.split(' '), 'test/agent/support/typed-program.ts'];
  const { stdout, status } = spawnSync(process.execPath, compiler, { encoding: 'utf8' });
  expect([stdout, status]).toEqual(['', 0]);
});
