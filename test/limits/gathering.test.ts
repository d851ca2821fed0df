// The clock is simulated, so these tests say when requests start whatever the machine's speed.
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { Scheduler } from '../../src/relay/limits/scheduler.ts';

const PAYER = { network: 'n', address: 'a' };

beforeEach(() => vi.useFakeTimers({ toFake: ['setTimeout', 'setImmediate', 'performance'] }));
afterEach(() => vi.useRealTimers());

/** Starts requests at a steady rate, and returns when each arrived and started, in the order of starting. */
async function arrive(scheduler, perSecond, ms, { payer } = { payer: PAYER }) {
  const started = [];
  for (let at = 0, due = 0; at < ms + 10; at++) {
    const arrivedAt = performance.now();
    const step = () => started.push({ arrivedAt, waitedMs: performance.now() - arrivedAt });
    for (due += at < ms ? perSecond / 1000 : 0; due >= 1; due--) scheduler.startRequest(payer, 0, step);
    await vi.advanceTimersByTimeAsync(1);
  }
  return started;
}

const longestWait = (started) => Math.max(...started.map(({ waitedMs }) => waitedMs));

test('a relay that is not busy starts each request at once, also soon after it was busy', async () => {
  const scheduler = new Scheduler();
  expect(longestWait(await arrive(scheduler, 400, 300))).toBe(0);
  await arrive(scheduler, 2000, 200);
  await vi.advanceTimersByTimeAsync(200);
  expect(longestWait(await arrive(scheduler, 400, 300))).toBe(0);
});

test.each([PAYER, undefined])(
  'a busy relay gathers the requests of %j for 4 ms, and keeps their order',
  async (payer) => {
    const scheduler = new Scheduler();
    await arrive(scheduler, 2000, 50, { payer });
    const started = await arrive(scheduler, 2000, 200, { payer });
    const arrivals = started.map(({ arrivedAt }) => arrivedAt);
    expect(arrivals).toHaveLength(400);
    expect(arrivals).toEqual(arrivals.toSorted((a, b) => a - b));
    // A simulated immediate that a timer sets takes one more millisecond.
    expect(longestWait(started)).toBeLessThanOrEqual(5);
    expect(new Set(started.map(({ arrivedAt, waitedMs }) => arrivedAt + waitedMs)).size).toBeLessThan(60);
  },
);

test('a few clients that wait for their answers are hardly slowed', async () => {
  const scheduler = new Scheduler();
  let [answered, waiting] = [0, 0];
  for (let at = 0; at < 1000; at++) {
    for (; waiting < 4; waiting++) scheduler.startRequest(PAYER, 0, () => [answered++, waiting--]);
    await vi.advanceTimersByTimeAsync(1);
  }
  expect(answered).toBeGreaterThan(0.95 * 4000);
});

test("neither a reply nor a socket's next frame waits for gathering", async () => {
  const scheduler = new Scheduler();
  for (let i = 0; i < 100; i++) scheduler.startRequest(undefined, 0, () => {});
  const startedAt = [];
  const note = () => startedAt.push(performance.now());
  const now = performance.now();
  scheduler.continueWork(PAYER, () => {
    note();
    scheduler.startRequest(PAYER, 0, note);
  });
  await vi.advanceTimersByTimeAsync(10);
  expect(startedAt).toEqual([now, now]);
});
