import { expect, test } from 'vitest';
import { spawnRelay } from '../support/relay.ts';
import { enrolled } from '../support/wallet.ts';
import { causeRefusals, logOf } from './operator.ts';

test('the delivery log follows a message from storing to acknowledgement, under one pseudonym', async () => {
  const relay = await spawnRelay();
  const bob = await enrolled(relay);
  await bob.send(bob.did, { text: 'hello' });
  await bob.acknowledge(await bob.poll());
  const events = () => logOf(relay).filter(({ type }) => type);
  await expect.poll(() => events().length).toBe(4);
  const [{ account }] = events();
  expect(account).toMatch(/^[0-9a-f]{24}$/);
  expect(events()).toMatchObject([
    { type: 'account.enrolled' },
    { type: 'message.queued', account, count: 1, bytes: 16, live: false },
    { type: 'message.delivered', account, via: 'poll' },
    { type: 'message.acknowledged', account, depth: 0, waitedMs: expect.any(Number) },
  ]);
});

test("a reader that stalls holds up no mail, and then gets every worker's lines whole", async () => {
  const relay = await spawnRelay({ RELAY_WORKERS: '2' });
  relay.child.stdout.pause();
  await Promise.all([1, 2, 3, 4].map(() => causeRefusals(relay, 2500)));
  relay.child.stdout.resume();
  relay.child.kill();
  await relay.exited;
  const lines = relay.output().trim().split('\n');
  expect(lines.filter((line) => JSON.parse(line).type === 'message.refused')).toHaveLength(10_000);
});
