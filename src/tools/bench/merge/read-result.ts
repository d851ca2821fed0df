import { readFile, stat } from 'node:fs/promises';
import { z } from 'zod';
import { MiB } from '../../../core/units.ts';
import type { Result } from '../evaluate.ts';
import { SPANS, sumOf } from '../latencies.ts';

const MAX_RESULT_BYTES = 64 * MiB;
const MAX_SECONDS = 1e6;

const amount = z.number().nonnegative();
const counts = z.record(z.string(), amount);
const histogram = z.string().refine((text) => {
  try {
    return sumOf([text]).totalCount > 0;
  } catch {
    return false;
  }
});

/** The parts of a result that merging computes with. */
const mergeable = z.looseObject({
  id: z.string(),
  scenario: z.string(),
  protocol: z.string(),
  startedAt: z.iso.datetime(),
  seconds: z.number().positive().max(MAX_SECONDS),
  relayed: amount,
  perSecond: amount,
  agreementMicros: amount,
  failures: z.array(z.string()),
  warnings: z.array(z.string()),
  options: z.looseObject({ agents: amount, size: amount, inFlight: amount, rate: amount.optional() }),
  mediator: z.looseObject({ url: z.string(), raisedLimits: z.looseObject({}) }),
  machine: z.looseObject({}),
  harness: z.object({ busy: amount, cores: amount, peakMemory: amount }),
  messages: counts,
  refusals: counts,
  faults: counts,
  notArrived: amount.optional(),
  latencyMs: z.partialRecord(z.enum(SPANS), z.looseObject({ histogram })),
  timeline: z
    .array(z.looseObject({ seconds: amount.max(MAX_SECONDS), perSecond: amount, histogram: histogram.optional() }))
    .min(1),
});

export type NamedResult = Result & { name: string };

export async function readResult(name: string): Promise<NamedResult> {
  const unreadable = ({ code }: NodeJS.ErrnoException) => Promise.reject(new Error(`${name} cannot be read (${code})`));
  if ((await stat(name).catch(unreadable)).size > MAX_RESULT_BYTES) throw new Error(`${name} is over 64 MiB`);
  const text = await readFile(name, 'utf8').catch(unreadable);
  const notResult = (why: string) => new Error(`${name} is not the result of one bench --json of this release: ${why}`);
  let result: Result;
  try {
    // `npm run` prints lines of its own before the result.
    result = JSON.parse(text.trim().replace(/^(>.*\s+)+/, ''));
  } catch {
    throw notResult(text.trim() ? 'it is not JSON' : 'it is empty');
  }
  const [issue] = mergeable.safeParse(result).error?.issues ?? [];
  if (issue) throw notResult(`${issue.path.join('.') || 'all of it'} is missing or damaged`);
  if (result.runs) throw notResult('it is merged already, so name the files that it was made of');
  return { ...result, name };
}
