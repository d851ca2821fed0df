import { expect, test } from 'vitest';
import { startRedis } from '../support/redis.ts';
import { startRelay } from '../support/relay.ts';
import { startReplicated, startSentinel } from '../support/replica-sets.ts';
import { SLOW, startNode } from './fleet.ts';
import { openMailbox, sendUntilStored } from './mailbox.ts';

const UNAVAILABLE = '503 store-unavailable';

test('a message that no replica has is refused each time, on any node, until one has it', SLOW, async () => {
  const { url, primary, replicas } = await startReplicated(1);
  const node = await startNode({ RELAY_REDIS_URL: url, RELAY_MIN_REPLICAS: '1' });
  const mailbox = await openMailbox(node.url);
  // Its connection has written nothing, and from Redis 7.2 on WAIT does not wait for such a one.
  const other = await startRelay({ redisUrl: url, minReplicas: 1 });
  const send = (to) => mailbox.send('hello', { messageId: 'one', to });

  primary.proxy.hold('replica');
  expect(await send(node.url)).toBe(UNAVAILABLE);
  expect(await mailbox.count()).toBe(1);
  expect(await Promise.all([send(node.url), send(other.url)])).toEqual([UNAVAILABLE, UNAVAILABLE]);
  await expect.poll(() => node.output).toMatch(/0 replicas of Redis at \S+ keep up and RELAY_MIN_REPLICAS is 1/);

  primary.proxy.release();
  await expect.poll(() => send(other.url)).toBe('409 duplicate');
  expect(await replicas[0].call('KEYS', '*:q:*')).toHaveLength(1);
  expect(await mailbox.drain()).toEqual(['hello']);
});

test('without its replicas a store still hands out and deletes mail', SLOW, async () => {
  const { url, replicas } = await startReplicated(2);
  const mailbox = await openMailbox((await startRelay({ redisUrl: url, minReplicas: 2 })).url);
  await sendUntilStored(mailbox, 'before');
  await replicas[0].kill();
  expect(await mailbox.send('after')).toBe(UNAVAILABLE);
  expect(await mailbox.drain()).toContain('before');
});

test('the first start on a Redis with too few replicas names the setting', async () => {
  const { url } = await startRedis();
  await expect(startRelay({ redisUrl: url, minReplicas: 1 })).rejects.toThrow(/attach 1 replica.*RELAY_MIN_REPLICAS/);
});

test('mail is taken while most sentinels answer, and not while they could fail over unseen', SLOW, async () => {
  const { url, sentinels } = await startSentinel();
  const mailbox = await openMailbox((await startRelay({ redisUrl: url })).url);
  sentinels[0].freeze();
  await sendUntilStored(mailbox, 'with two');
  await sentinels[1].kill();
  expect(await mailbox.send('with one')).toBe(UNAVAILABLE);
  expect(await mailbox.drain()).toContain('with two');
  await sentinels[1].start();
  await sendUntilStored(mailbox, 'with two again');
});
