import { expect, test } from 'vitest';
import { freePort, startRedis } from '../support/redis.ts';
import { spawnCommand, startRelay } from '../support/relay.ts';
import { SLOW, startNode } from './fleet.ts';
import { openMailbox, sendUntilStored } from './mailbox.ts';

test.each([
  ['maxmemory-policy', 'allkeys-lru', 'noeviction'],
  ['appendonly', 'no', 'yes'],
  ['appendfsync', 'everysec', 'always'],
  ['no-appendfsync-on-rewrite', 'yes', 'no'],
])('a Redis with "%s %s" is refused by that name, unless the risk is accepted', async (name, risky, safe) => {
  const { url: redisUrl } = await startRedis({ [name]: risky });
  await expect(startRelay({ redisUrl })).rejects.toThrow(`can lose mail: set "${name} ${safe}" (it is ${risky}), or`);
  const mailbox = await openMailbox((await startRelay({ redisUrl, allowVolatileStore: true })).url);
  expect(await mailbox.send('hello')).toBe(200);
});

test('a Redis that hides its settings is refused', async () => {
  const { url } = await startRedis({ 'rename-command': 'CONFIG ""' });
  await expect(startRelay({ redisUrl: url })).rejects.toThrow(/hides its settings.*RELAY_ALLOW_VOLATILE_STORE/);
});

test('a Redis that becomes unsafe takes no mail until it is put right', SLOW, async () => {
  const redis = await startRedis();
  const node = await startNode({ RELAY_REDIS_URL: redis.url });
  const mailbox = await openMailbox(node.url);
  await redis.call('CONFIG', 'SET', 'appendfsync', 'everysec');
  await expect.poll(node.ready).toBe(503);
  expect(await mailbox.send('unsafe')).toBe('503 store-unavailable');
  await expect.poll(() => node.output).toContain('appendfsync always');
  await redis.call('CONFIG', 'SET', 'appendfsync', 'always');
  await sendUntilStored(mailbox, 'safe');
  expect(await mailbox.drain()).toEqual(['safe']);
});

test('a Redis that is missing or unreachable gives one plain line', SLOW, async () => {
  const address = `127.0.0.1:${await freePort()}`;
  const unreachable = `Redis at ${address} does not answer (ECONNREFUSED): start it, or correct RELAY_REDIS_URL`;
  const cases = [
    [
      { PATH: '/nonexistent', RELAY_DATA_DIR: '/nonexistent' },
      'No redis-server or valkey-server is on the PATH: install one',
    ],
    [{ RELAY_REDIS_URL: `redis://:secret@${address}`, RELAY_WORKERS: '2' }, unreachable],
    [{ RELAY_REDIS_URL: `redis+sentinel://${address}/mail` }, unreachable],
    [{ RELAY_REDIS_URL: `redis+cluster://${address}` }, unreachable],
  ];
  const commands = cases.map(([env]) => spawnCommand(['serve', '--port', '0'], env));
  for (const [i, { exited, output }] of commands.entries()) {
    expect(await exited).toBe(1);
    expect(output().trim().split('\n')).toEqual([expect.stringContaining(cases[i][1])]);
  }
});

test(
  "a Redis that comes back empty gets the relay's keys again, and one with other keys is not used",
  SLOW,
  async () => {
    const redis = await startRedis();
    const node = await startNode({ RELAY_REDIS_URL: redis.url });
    const secrets = () => redis.call('HGET', 'pr:meta', 'secrets');
    const ours = await secrets();
    await redis.call('FLUSHALL');
    await redis.call('CLIENT', 'KILL', 'TYPE', 'normal');
    await expect.poll(secrets).toBe(ours);

    await redis.call('HSET', 'pr:meta', 'secrets', '{}');
    await redis.call('CLIENT', 'KILL', 'TYPE', 'normal');
    await expect.poll(() => node.output).toContain("Redis now holds another relay's keys");
    expect(await node.ready()).toBe(503);
  },
);
