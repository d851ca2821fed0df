import { isIP } from 'node:net';
import { Command } from 'commander';
import { z } from 'zod';
import { GiB, KiB, MiB } from '../../core/units.ts';
import { size, whole } from '../../relay/server/setting-types.ts';
import { flagName } from '../../relay/server/settings.ts';
import { DIDCOMM_VERSIONS, type DidcommVersion } from '../accounts/account.ts';
import { HEAVY_LOADS, type HeavyKind } from './heavy/loads.ts';

/** Each scenario, with the defaults in which it differs from the others. */
const SCENARIOS = {
  live: { agents: 500, duration: 10, about: 'many live agents: forward over HTTP, push, acknowledgement, status' },
  live4: { agents: 500, duration: 10, about: 'live by Pickup 4.0, in which an acknowledgement gets no status' },
  busy: { agents: 2, duration: 10, about: 'the same cycle on a few agents, so that deliveries batch' },
  poll: { agents: 50, duration: 10, about: 'agents that poll over HTTP' },
  backlog: { agents: 20, duration: 0, about: 'agents that fetch messages which waited for them' },
  idle: { agents: 10_000, duration: 30, about: 'live sockets with no messages' },
  storm: { agents: 10_000, duration: 120, about: 'every socket is dropped and comes back at once' },
  sendkey: { agents: 500, duration: 10, about: 'sendKey envelopes over sockets with receipts, pushed live' },
  heavy: { agents: 100, duration: 10, about: 'live agents at 100 messages a second, beside a heavy client' },
  external: { agents: 100, duration: 300, about: 'live agents, for whom another tool posts the lines of --forwards' },
};
type ScenarioName = keyof typeof SCENARIOS;
const V1_SCENARIOS: ScenarioName[] = ['live', 'busy', 'poll', 'backlog', 'idle', 'storm', 'external'];
const MAX_WAIT_MS = 86_400_000;
const MAX_OFFERED_BYTES = 2 * GiB;

const number = (min: number, max: number) => {
  const error = `must be a number from ${min} to ${max}`;
  return z.coerce.number({ error }).min(min, error).max(max, error);
};
const KINDS = Object.keys(HEAVY_LOADS) as HeavyKind[];
const limit = number(0, 1e9);
const fileName = z.string().regex(/^(?!--)./, 'needs a file name');
const ipAddress = z
  .string()
  .trim()
  .refine(isIP, { error: ({ input }) => `must be one IP address, and ${JSON.stringify(input)} is not` });

/** A time without a zone is refused, because machines in different zones would not agree on it. */
const startTime = z
  .string()
  .trim()
  .toUpperCase()
  .transform((text) => {
    if (/^\d+$/.test(text)) return Number(text) * 1000;
    return /^\d{4}-\d\d-\d\d[T ][\d:.]+(Z|[+-]\d\d:?\d\d)$/.test(text) ? Date.parse(text) : Number.NaN;
  })
  .pipe(z.number('must be Unix seconds, or a time with its zone such as 2027-01-31T14:00:00Z'))
  .refine((ms) => ms > Date.now(), 'has passed')
  .refine((ms) => ms < Date.now() + MAX_WAIT_MS, 'must be within 24 hours')
  .transform((ms) => new Date(ms).toISOString());

const schema = z.object({
  target: z.string().trim().optional().describe('URL, invitation or DID of a mediator (default: start a relay)'),
  protocol: z
    .string()
    .trim()
    .toLowerCase()
    .pipe(z.enum([...DIDCOMM_VERSIONS, 'both'], 'must be v1, v2 or both'))
    .optional()
    .describe('DIDComm v1, v2, or both in turn to compare them (default: v1 for a v1 invitation, and otherwise v2)'),
  enrolToken: z.string().optional().describe('for a pickup-relay with closed enrolment'),
  pid: z
    .array(whole(1, 2 ** 31))
    .default([])
    .describe('measure this process and its children too; repeatable'),
  nodeFlag: z.array(z.string()).default([]).describe('for the started relay, as --node-flag=--cpu-prof; repeatable'),
  sourceAddress: z
    .array(ipAddress)
    .default([])
    .describe("an IP address of this machine; the agents' sockets take them in turn; repeatable"),
  agents: whole(1, 1_000_000).optional().describe('accounts (default: by scenario)'),
  keys: whole(1, 10_000).default(1).describe('recipient keys per account, used in turn (1)'),
  size: size(1000, 64 * MiB)
    .default(KiB)
    .describe('bytes of each stored message, such as 100KiB (1KiB)'),
  rate: number(0.01, 1e6).optional().describe('messages a second, timed from when due (default: as fast as possible)'),
  duration: number(0.1, 86_400).optional().describe('seconds measured; for storm and external, the longest wait'),
  startAt: startTime.optional().describe('begin to measure at this time: Unix seconds, or as 2027-01-31T14:00:00Z'),
  warmup: number(0, 3600).default(3).describe('seconds of the same load before measuring (3)'),
  inFlight: whole(1, 4096).optional().describe('unanswered forwards (64; fewer for large messages)'),
  window: whole(1, 1_000_000).optional().describe('unacknowledged messages at which senders wait (1000; likewise)'),
  prepare: z.boolean().default(false).describe('build the forwards before measuring, to spare the harness'),
  standing: whole(0, 1_000_000).default(0).describe('messages left unacknowledged in each live account (0)'),
  backlog: whole(1, 1_000_000).default(500).describe('backlog: messages waiting for each agent (500)'),
  pollInterval: number(0, 3600).default(0.25).describe('poll: seconds to wait after an empty poll (0.25)'),
  kind: z
    .string()
    .trim()
    .toLowerCase()
    .pipe(z.enum(KINDS, `must be one of ${KINDS.join(', ')}`))
    .optional()
    .describe(`heavy: what the heavy client sends: ${KINDS.join(', ')} (${KINDS[0]})`),
  forwards: fileName.optional().describe('external: the new file to write the forwards to, one on each line'),
  messages: whole(1, 1_000_000).optional().describe('external: forwards to write (10000)'),
  accepted: fileName.optional().describe('external: a new file in which the other tool lists the accepted lines'),
  timeout: number(0.1, 3600).default(10).describe('seconds after which a message or request has stalled (10)'),
  maxUnits: limit.optional().describe('fail above this many agreement units a message'),
  minRate: limit.optional().describe('fail below this many messages a second'),
  maxP50: limit.optional().describe('fail above this median from forward to delivery, in ms'),
  maxP99: limit.optional().describe('fail above this 99th percentile, in ms'),
  maxSocketMemory: size(0).optional().describe('idle: fail above this much memory a socket, such as 20KiB'),
  maxMemoryGrowth: limit.optional().describe('fail if memory grows by more percent than this'),
  maxReconnect: limit.optional().describe('storm: fail if all are not live again in this many seconds (60)'),
  maxRefused: limit.default(0).describe('fail above this many refused messages (0)'),
  maxRepeated: limit.default(0).describe('fail above this many repeated deliveries (0)'),
  maxNotArrived: limit.optional().describe('external: fail above this many unseen forwards (0; any with --accepted)'),
  json: z.boolean().default(false).describe('print the result as JSON in place of the table'),
  html: fileName.optional().describe('also write a report with plots to this file'),
});

export type Options = ReturnType<typeof withDefaults>;

/** The runs that the options ask for. Each speaks one version. */
export const runsOf = (options: Options): Options[] =>
  options.protocol === 'both'
    ? [
        { ...options, protocol: 'v2' },
        { ...options, protocol: 'v1' },
      ]
    : [options];

export function parseOptions(args: string[], command = new Command().exitOverride()): Options {
  const scenarios = Object.entries(SCENARIOS).map(
    ([name, { about, agents }]) => `${name}: ${about} (${agents} agents)`,
  );
  command.argument('[SCENARIO]', ['live by default', ...scenarios].join('\n'));
  const flags = parseFlags(schema, args, command);
  return checked(withDefaults(scenarioOf(command.args[0]), flags));
}

export function parseMergeOptions(args: string[], command = new Command().exitOverride()) {
  command.argument('<FILE...>', 'the results of runs, as --json printed them');
  const flags = schema.pick({ minRate: true, maxP50: true, maxP99: true, json: true, html: true });
  return { ...parseFlags(flags, args, command), files: command.args };
}

function parseFlags<Flags extends z.ZodObject>(flags: Flags, args: string[], command: Command): z.output<Flags> {
  for (const [name, type] of Object.entries<z.ZodType>(flags.shape)) {
    const byDefault = type.parse(undefined);
    const flag = `--${flagName(name)}${byDefault === false ? '' : ' <value>'}`;
    const read = (value: string, earlier: unknown) =>
      Array.isArray(byDefault) ? [earlier ?? [], value].flat() : value;
    command.option(flag, type.description ?? '', read);
  }
  const { data, error } = flags.safeParse(command.parse(args, { from: 'user' }).opts());
  if (!error) return data;
  throw new Error(error.issues.map(({ path, message }) => `--${flagName(String(path[0]))} ${message}`).join('; '));
}

function scenarioOf(given = 'live'): ScenarioName {
  const name = given.toLowerCase();
  if (Object.hasOwn(SCENARIOS, name)) return name as ScenarioName;
  const known = Object.keys(SCENARIOS).join(', ');
  throw new Error(`There is no scenario "${given}". Choose one of ${known}; a URL goes after --target`);
}

function withDefaults(scenario: ScenarioName, given: z.infer<typeof schema>) {
  // Fewer large messages are in flight, so that their bytes stay within a default queue.
  const fitting = (most: number, maxBytes: number) => Math.min(most, Math.floor(maxBytes / given.size));
  const inFlight = given.inFlight ?? Math.max(2, fitting(64, 32 * MiB));
  return {
    scenario,
    ...given,
    agents: given.agents ?? SCENARIOS[scenario].agents,
    duration: given.duration ?? SCENARIOS[scenario].duration,
    rate: given.rate ?? (scenario === 'heavy' ? 100 : undefined),
    kind: given.kind ?? (scenario === 'heavy' ? KINDS[0] : undefined),
    inFlight,
    window: given.window ?? Math.max(2 * inFlight, fitting(1000, 64 * MiB)),
    maxReconnect: given.maxReconnect ?? (scenario === 'storm' ? 60 : undefined),
    messages: given.messages ?? (scenario === 'external' ? 10_000 : undefined),
    maxNotArrived: given.maxNotArrived ?? (scenario === 'external' && !given.accepted ? 0 : undefined),
  };
}

export function checkScenario(scenario: ScenarioName, protocol: DidcommVersion | 'both'): void {
  if (protocol !== 'v2' && !V1_SCENARIOS.includes(scenario)) {
    throw new Error(`DIDComm v1 works only in these scenarios: ${V1_SCENARIOS.join(', ')}`);
  }
}

function checked(options: Options): Options {
  const onlyIn = (name: keyof Options, ...scenarios: ScenarioName[]) => {
    if (options[name] && !scenarios.includes(options.scenario)) {
      throw new Error(`--${flagName(name)} works only in these scenarios: ${scenarios.join(', ')}`);
    }
  };
  const pushed = ['live', 'live4', 'busy', 'sendkey'] as const;
  onlyIn('standing', ...pushed);
  onlyIn('duration', ...pushed, 'poll', 'idle', 'storm', 'heavy', 'external');
  onlyIn('startAt', ...pushed, 'poll', 'backlog', 'idle', 'storm');
  onlyIn('rate', ...pushed, 'poll', 'heavy');
  onlyIn('kind', 'heavy');
  onlyIn('prepare', ...pushed, 'poll');
  onlyIn('maxSocketMemory', 'idle');
  onlyIn('maxReconnect', 'storm');
  for (const name of ['forwards', 'messages', 'accepted', 'maxNotArrived'] as const) onlyIn(name, 'external');
  if (options.scenario === 'poll' && options.sourceAddress.length > 0) {
    throw new Error('--source-address is for sockets, and the poll scenario opens none');
  }
  if (options.scenario === 'external' && !options.forwards)
    throw new Error('The external scenario needs --forwards FILE');
  if ((options.messages ?? 0) * options.size > MAX_OFFERED_BYTES) {
    throw new Error('--messages times --size must be at most 2 GiB');
  }
  if (options.startAt && !options.warmup && ['sendkey', 'backlog'].includes(options.scenario)) {
    throw new Error(
      '--start-at needs a --warmup in this scenario, because a relay closes sockets that were never used',
    );
  }
  if (options.target !== undefined && options.nodeFlag.length > 0) {
    throw new Error('--node-flag is for a relay that the harness starts, so it cannot go with --target');
  }
  if (options.target !== undefined && options.scenario === 'heavy') {
    throw new Error(
      'The heavy scenario tries to overload a relay, so it runs only against one that the harness starts',
    );
  }
  if (options.protocol) checkScenario(options.scenario, options.protocol);
  for (const name of ['html', 'startAt', 'forwards'] as const) {
    if (options.protocol === 'both' && options[name]) {
      throw new Error(`--${flagName(name)} is for one run, so it cannot go with --protocol both`);
    }
  }
  if (options.prepare && !options.rate && !options.warmup) {
    throw new Error('--prepare needs a --warmup or a --rate, to know how many forwards to build');
  }
  return options;
}
