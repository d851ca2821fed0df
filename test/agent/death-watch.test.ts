import { expect, onTestFinished, test } from 'vitest';
import { DeathWatch } from '../../src/agent/mail/death-watch.ts';
import { Store } from '../../src/agent/storage/store.ts';
import { Latch } from '../../src/agent/timing.ts';
import { temporaryFolder } from '../support/relay.ts';

test('a handler that was only running beside the deadly one is not blamed', async () => {
  const [store, stop] = [await Store.open(temporaryFolder()), new Latch()];
  onTestFinished(() => stop.release() ?? store.close());
  const start = (run) => {
    const deathWatch = new DeathWatch(store, stop);
    return Promise.all(['deadly', 'innocent'].map((id) => deathWatch.watch({ id }, {}, run)));
  };
  let runs = 0;
  const neverEnd = () => new Promise(() => runs++);
  for (const runsSoFar of [2, 4, 5]) {
    start(neverEnd);
    await expect.poll(() => runs).toBeGreaterThanOrEqual(runsSoFar);
  }
  const outcomes = await start(async () => ({}));
  expect(outcomes.map(({ error }) => error?.code)).toEqual(['handler-died', undefined]);
});
