import { performance } from 'node:perf_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { intervalOf, sumOf } from './latencies.ts';
import type { RunState } from './run-state.ts';

const MAX_SAMPLES = 600;
const LATE_MS = 1000;

export type RunSample = Awaited<ReturnType<typeof takeSample>>;
export type Measurement = Awaited<ReturnType<typeof measure>>;

/** Samples the run during `work`. No message is in flight before or after it, so all its CPU time counts as its own. */
export async function measure(run: RunState, work: () => Promise<unknown>, expectedSeconds = 0) {
  await waitForStart(run);
  run.latencies.reset();
  const first = await takeSample(run);
  const startedAt = new Date().toISOString();
  const samples = [first];
  const done = new AbortController();
  const intervalMs = Math.max(expectedSeconds < 30 ? 500 : 1000, (expectedSeconds * 1000) / MAX_SAMPLES);
  const sampleUntilDone = async () => {
    while (await sleep(intervalMs, true, { signal: done.signal }).catch(() => false))
      samples.push(await takeSample(run));
  };
  const loop = performance.eventLoopUtilization();
  const working = work().then(() => performance.eventLoopUtilization(loop));
  const [{ utilization, active, idle }] = await Promise.all([working.finally(() => done.abort()), sampleUntilDone()]);
  const last = await takeSample(run);
  // A very short last interval would give a meaningless rate, so it is merged with the one before.
  if (samples.length > 1 && last.seconds - (samples.at(-1) as RunSample).seconds < intervalMs / 2000) {
    Object.assign(last, intervalOf(sumOf([samples.pop()?.histogram, last.histogram])));
  }
  samples.push(last);
  const seconds = (active + idle) / 1000;
  return { startedAt, first, last, samples, seconds, latency: run.latencies.summary(), harnessBusy: utilization };
}

async function waitForStart({ options: { startAt }, progress, warnings, signal }: RunState): Promise<void> {
  if (!startAt) return;
  const left = () => Date.parse(startAt) - Date.now();
  if (left() < -LATE_MS) warnings.add(`The run was ready only ${Math.round(-left() / 1000)} s after --start-at`);
  if (left() > 0) progress.timedPhase(`Waiting until ${startAt}`, left() / 1000);
  // The clock is read again each second, in case it is set meanwhile.
  while (left() > 0) await sleep(Math.min(left(), 1000), null, { signal });
}

/** The totals at this moment, and the latency percentiles since the previous sample. */
async function takeSample(run: RunState) {
  const usage = await run.usage();
  const { user, system } = process.cpuUsage();
  return {
    seconds: performance.now() / 1000,
    acknowledged: run.ledger.counts.acknowledged,
    usage,
    loop: performance.eventLoopUtilization(),
    harnessCpuSeconds: (user + system) / 1e6,
    harnessMemory: process.memoryUsage.rss(),
    ...run.latencies.takeRecent(),
  };
}
