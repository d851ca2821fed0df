import { randomUUID } from 'node:crypto';
import { arch, availableParallelism, cpus, platform } from 'node:os';
import type { Measurement, RunSample } from './measure.ts';
import type { Options } from './options.ts';
import type { TreeUsage, Usage } from './process-tree.ts';
import type { RunState } from './run-state.ts';
import type { StartedRelay } from './started-relay.ts';

export type Split = { relay: number; redis: number; total: number };
export type RunFigures = ReturnType<typeof figuresOf>;

const median = (values: number[]) => values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)] as number;

/** Computes one figure for the relay, for Redis and for both. `share` picks that part out of a usage. */
function split(field: keyof Usage, read: (share: (usage?: TreeUsage) => number) => number): Split {
  const of = (...parts: (keyof TreeUsage)[]) =>
    read((usage) => parts.reduce((sum, part) => sum + (usage?.[part][field] ?? 0), 0));
  return { relay: of('relay'), redis: of('redis'), total: of('relay', 'redis') };
}

function cpuBetween(from: RunSample, to: RunSample, divisor: number): Split {
  return split('cpuSeconds', (share) => (share(to.usage) - share(from.usage)) / divisor);
}

/** `baseline` is the usage before the first account was made. */
export function figuresOf(
  run: RunState,
  measurement: Measurement,
  agreementMicros: number,
  baseline?: TreeUsage,
  relay?: StartedRelay,
) {
  const { options, ledger } = run;
  const { first, last, seconds, samples } = measurement;
  const relayed = last.acknowledged - first.acknowledged;
  return {
    id: randomUUID() as string,
    scenario: options.scenario,
    protocol: run.mediator.version,
    date: new Date().toISOString(),
    startedAt: measurement.startedAt,
    options: withoutToken(run),
    mediator: { url: run.mediator.httpUrl.href, started: Boolean(relay), raisedLimits: relay?.raised ?? {} },
    machine: {
      cpu: cpus()[0]?.model,
      cores: availableParallelism(),
      system: `${platform()} ${arch()}`,
      node: process.version,
    },
    messages: ledger.counts,
    notArrived: options.forwards ? ledger.offered : undefined,
    refusals: ledger.refusals,
    heavyOutcomes: run.heavyOutcomes,
    faults: run.faults,
    seconds,
    relayed,
    perSecond: relayed / seconds,
    latencyMs: measurement.latency,
    agreementMicros,
    cpu: baseline && cpuOf(measurement, relayed, options.size, agreementMicros),
    memory: baseline && memoryOf(samples, baseline, options),
    harness: {
      busy: measurement.harnessBusy,
      cores: (last.harnessCpuSeconds - first.harnessCpuSeconds) / (last.seconds - first.seconds),
      peakMemory: Math.max(...samples.map((sample) => sample.harnessMemory)),
    },
    timeline: samples.slice(1).map((sample, before) => pointOf(first, samples[before] as RunSample, sample)),
  };
}

/** Reports are passed around, so they hold no enrolment token. A v1 invitation, or any URL, may have one inside. */
function withoutToken({ options, mediator }: RunState): Options {
  const target =
    options.target && mediator.version === 'v1'
      ? mediator.httpUrl.origin
      : options.target?.replace(/(?<=[?&]token=)[^&#]*/gi, '');
  return { ...options, target, enrolToken: undefined };
}

function cpuOf({ first, last }: Measurement, relayed: number, size: number, agreementMicros: number) {
  const per = (divisor: number) => (divisor > 0 ? cpuBetween(first, last, divisor) : undefined);
  return {
    seconds: cpuBetween(first, last, 1),
    cores: cpuBetween(first, last, last.seconds - first.seconds),
    microsPerMessage: per(relayed / 1e6),
    unitsPerMessage: per((relayed * agreementMicros) / 1e6),
    nanosPerByte: per((relayed * size) / 1e9),
  };
}

function memoryOf(samples: RunSample[], baseline: TreeUsage, { scenario, agents }: Options) {
  const memory = (read: Parameters<typeof split>[1]) => split('memory', read);
  const end = samples.at(-1)?.usage;
  const quarter = (index: number) =>
    samples.slice(Math.floor((samples.length * index) / 4), Math.ceil((samples.length * (index + 1)) / 4));
  // The first quarter is left out, since heaps are still growing to their working size.
  const growth = memory((share) => {
    const level = (index: number) => median(quarter(index).map(({ usage }) => share(usage)));
    return level(1) > 0 ? (level(3) / level(1) - 1) * 100 : 0;
  });
  return {
    before: memory((share) => share(baseline)),
    peak: memory((share) => Math.max(...samples.map(({ usage }) => share(usage)))),
    end: memory((share) => share(end)),
    growthPercent: growth,
    perSocket: scenario === 'idle' ? memory((share) => (share(end) - share(baseline)) / agents) : undefined,
  };
}

/** One interval of a run, which ends at `seconds`. A merged result has no CPU or memory. */
export interface TimelinePoint {
  seconds: number;
  perSecond: number;
  p50?: number;
  p99?: number;
  histogram?: string;
  cores?: Split;
  memory?: Split;
  harnessCores?: number;
  harnessMemory?: number;
}

function pointOf(first: RunSample, before: RunSample, sample: RunSample): TimelinePoint {
  const interval = sample.seconds - before.seconds;
  return {
    seconds: sample.seconds - first.seconds,
    perSecond: (sample.acknowledged - before.acknowledged) / interval,
    p50: sample.p50,
    p99: sample.p99,
    histogram: sample.histogram,
    cores: sample.usage && cpuBetween(before, sample, interval),
    memory: sample.usage && split('memory', (share) => share(sample.usage)),
    harnessCores: (sample.harnessCpuSeconds - before.harnessCpuSeconds) / interval,
    harnessMemory: sample.harnessMemory,
  };
}
