import { createWriteStream } from 'node:fs';
import { readFile, rename, rm } from 'node:fs/promises';
import { performance } from 'node:perf_hooks';
import { pipeline } from 'node:stream/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Load } from './load.ts';
import { type Measurement, measure, type RunSample } from './measure.ts';
import type { RunState } from './run-state.ts';

/** Writes forwards for another tool, and measures while they arrive. They are of no use once the accounts are gone. */
export async function externalLoad(run: RunState, load: Load): Promise<Measurement> {
  const { options, ledger, progress, signal } = run;
  const [file, count] = [String(options.forwards), Number(options.messages)];
  // The file gets its name only when it is whole, so that a script can wait for it.
  const partial = `${file}.${process.pid}.partial`;
  try {
    progress.phase('Writing forwards', () => ledger.offered / count);
    await pipeline(load.offer(count), createWriteStream(partial), { signal });
    await rename(partial, file);
    progress.note(`Post each of the ${count} lines of ${file} to ${load.endpoint}`);
    const measurement = await measureArrivals(run, count);
    if (options.accepted && ledger.offered > 0) await readAccepted(run, options.accepted, count).catch(run.fault);
    return measurement;
  } finally {
    await Promise.all([partial, file].map((path) => rm(path, { force: true })));
  }
}

/** The measured period runs from the first arrival to the last acknowledgement, without the silence that ends it. */
async function measureArrivals(run: RunState, count: number): Promise<Measurement> {
  const { options, ledger, progress, timeoutMs, signal } = run;
  const waitWhile = async (holds: () => boolean) => {
    while (holds()) await sleep(2, null, { signal });
  };
  const giveUp = performance.now() + options.duration * 1000;
  progress.timedPhase('Waiting for forwards', options.duration);
  await waitWhile(() => ledger.counts.delivered === 0 && performance.now() < giveUp);
  progress.phase('Measuring', () => ledger.counts.delivered / count);
  const isArriving = () => ledger.counts.delivered > 0 && performance.now() - ledger.lastProgress < timeoutMs;
  const measurement = await measure(run, () => waitWhile(() => ledger.counts.acknowledged < count && isArriving()));
  return endingAt(measurement, ledger.lastProgress / 1000);
}

/** Keeps the samples up to the first one after `end`. */
function endingAt(measurement: Measurement, end: number): Measurement {
  const { first } = measurement;
  const samples = measurement.samples.filter(
    (_, index, all) => index < 2 || (all[index - 1] as RunSample).seconds < end,
  );
  const last = samples.at(-1) as RunSample;
  const seconds = (end > first.seconds ? end : last.seconds) - first.seconds;
  const harnessBusy = performance.eventLoopUtilization(last.loop, first.loop).utilization;
  return { ...measurement, samples, last, seconds, harnessBusy };
}

/** Reads the numbers of the lines for which the other tool got a success. The first line has the serial number 0. */
async function readAccepted({ ledger }: RunState, file: string, count: number): Promise<void> {
  const text = await readFile(file, 'utf8').catch(({ code }) => {
    throw new Error(`--accepted ${file} could not be read (${code})`);
  });
  const numbers = text.match(/\S+/g)?.map(Number) ?? [];
  if (!numbers.every((number) => Number.isInteger(number) && number >= 1 && number <= count)) {
    throw new Error(`--accepted ${file} must hold only line numbers from 1 to ${count}`);
  }
  for (const number of numbers) ledger.posted(number - 1);
}
