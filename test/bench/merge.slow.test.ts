import { readFileSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { Latencies } from '../../src/tools/bench/latencies.ts';
import { mergeResults } from '../../src/tools/bench/merge/merge.ts';
import { readResult } from '../../src/tools/bench/merge/read-result.ts';
import { runCommand, temporaryFolder } from '../support/relay.ts';
import { bench, clean } from './bench.ts';
import { startToyMediator } from './toy-mediator.ts';

const toyRun = async () => bench((await startToyMediator()).url, '--rate 20');

function saved(content, name = 'run.json') {
  const path = `${temporaryFolder()}/${name}`;
  writeFileSync(path, typeof content === 'string' ? content : JSON.stringify(content));
  return path;
}

test('runs wait for the agreed time, and their results merge into one report', async () => {
  const { url } = await startToyMediator();
  const start = new Date(Date.now() + 2000).toISOString();
  const runs = await Promise.all([20, 40].map((rate) => bench(url, `--rate ${rate} --start-at ${start}`)));
  for (const { startedAt } of runs) expect(Date.parse(startedAt)).toBeGreaterThanOrEqual(Date.parse(start));
  const html = `${temporaryFolder()}/all.html`;
  const { code, text } = await runCommand([
    'bench',
    'merge',
    ...runs.map((run) => saved(run)),
    '--json',
    '--html',
    html,
  ]);
  expect([code, JSON.parse(text)]).toMatchObject([
    0,
    { messages: clean(30), relayed: 30, options: { agents: 6, rate: 60 }, latencyMs: { delivery: { count: 30 } } },
  ]);
  expect(readFileSync(html, 'utf8')).toContain('merged from 2 runs');
});

test('percentiles come from all the values, the rate from the whole period, and any failure fails it', async () => {
  const base = await toyRun();
  const runOf = (name, second, count, milliseconds, failures) => {
    const latencies = new Latencies();
    for (let left = count; left > 0; left--) latencies.record('delivery', milliseconds);
    const timeline = [{ seconds: 1, perSecond: count, ...latencies.takeRecent() }];
    const startedAt = new Date(second * 1000).toISOString();
    const measured = { startedAt, seconds: 1, relayed: count, timeline, latencyMs: latencies.summary() };
    return { ...base, ...measured, name, id: name, failures, warnings: [] };
  };
  const merged = mergeResults([runOf('b', 1, 5, 2, ['1 accepted messages were lost']), runOf('a', 0, 95, 1, [])], {
    maxP99: 1.5,
  });
  expect(merged).toMatchObject({
    passed: false,
    perSecond: 50,
    latencyMs: { delivery: { count: 100, p50: 1, p90: 1, p99: 2 } },
    timeline: [
      { seconds: 1, perSecond: 95, p99: 1 },
      { seconds: 2, perSecond: 5, p50: 2 },
    ],
    failures: ['b: 1 accepted messages were lost', '--max-p99 1.5 was missed: 2'],
    warnings: [expect.stringContaining('only 0% of the period')],
  });
});

test('a result is read from below the lines that npm run prints', async () => {
  const run = await toyRun();
  const printed = `\n> pickup-relay@0.1.0 bench\n> exec node scripts/run.mjs bench --json\n\n${JSON.stringify(run)}\n`;
  expect(await readResult(saved(printed))).toMatchObject({ id: run.id });
});

test('what cannot be merged is refused by name', async () => {
  const run = await toyRun();
  const merge = async (...all) => mergeResults(await Promise.all(all.map((one) => readResult(saved(one)))), {});
  await expect(merge(run, `\uFEFF${JSON.stringify(run, null, 2)}\r\n`)).rejects.toThrow('hold the same run');
  await expect(merge(run, { ...run, id: 'b', scenario: 'poll' })).rejects.toThrow('Only like runs');
  await expect(merge(await merge(run))).rejects.toThrow('merged already');
  await expect(merge('')).rejects.toThrow(/run.json .* it is empty/);
  await expect(merge('Passed')).rejects.toThrow('it is not JSON');
  await expect(merge({ ...run, latencyMs: { delivery: { histogram: 'AAAA' } } })).rejects.toThrow('delivery.histogram');
  await expect(readResult(`${temporaryFolder()}/none`)).rejects.toThrow('none cannot be read');
});
