import { expect, test } from 'vitest';
import { deliveryId } from '../../src/relay/store/names.ts';
import { MAX_BATCH_MESSAGES } from '../../src/relay/store/queue-writer.ts';
import { RedisClient } from '../../src/relay/store/redis/client.ts';
import { enrolled } from '../support/wallet.ts';
import { openStoreAt, startInspectable } from './contents.ts';

/** Four accounts, and a store whose calls the test can make in one tick. `runs` counts the runs of scripts. */
async function setUp(options = {}) {
  const { relay, redis, redisUrl } = await startInspectable();
  const wallets = await Promise.all([1, 2, 3, 4].map(() => enrolled(relay)));
  await relay.close();
  const store = await openStoreAt({ redisUrl, ...options });
  const routes = await Promise.all(wallets.map(({ did }) => store.writer.route(did)));
  const append = (body) => outcomes(routes.map((route) => store.writer.append(route, [{ body }])));
  const acknowledge = (body) =>
    outcomes(
      routes.map(async ({ account, key }) => (await store.queues.acknowledge(account, [deliveryId(key, body)])).count),
    );
  const runs = async () => Number(/cmdstat_evalsha:calls=(\d+)/.exec(await redis.info('commandstats'))?.[1]);
  return { store, redis, routes, append, acknowledge, runs };
}

const outcomes = (calls) => Promise.all(calls.map((call) => call.catch(({ code }) => code)));

test.each([
  ['one server', 1, {}],
  ['a managed store, which may be sharded', 4, { managedStore: true, minReplicas: 0 }],
])("on %s, the runs for four accounts' calls of one tick number %i", async (_, expected, options) => {
  const { append, acknowledge, runs } = await setUp(options);
  for (const call of [append, acknowledge]) {
    const before = await runs();
    expect(await call('"a"')).toEqual([1, 1, 1, 1]);
    expect((await runs()) - before).toBe(expected);
  }
});

test('large messages do not add up to one long run', async () => {
  const { append, runs } = await setUp();
  const before = await runs();
  expect(await append('a'.repeat(400_000))).toEqual([1, 1, 1, 1]);
  expect((await runs()) - before).toBe(2);
});

test('an account that is refused, broken or in need of repair affects no other in its run', async () => {
  const { redis, routes, append, acknowledge } = await setUp();
  const [blocked, broken, vanished] = routes.map(({ account, key }) => [`pr:{${account}}`, `pr:{${account}}:q:${key}`]);
  await append('"a"');
  await append('"b"');
  await redis.hset(blocked[0], 'x', 1);
  await redis.set(broken[1], 'not a stream');
  await redis.del(vanished[1]);
  expect(await append('"a"')).toEqual(['unknown-recipient', 'internal', 1, 0]);
  await append('"c"');
  expect(await acknowledge('"a"')).toEqual(['blocked', 'internal', 1, 1]);
});

test('the largest batch, with a key and an earlier message for each request, is stored and deleted', async () => {
  const { store, redis, routes } = await setUp();
  const { account } = routes[0];
  const keys = Array.from({ length: MAX_BATCH_MESSAGES }, (_, i) => String(i).padStart(16, 'k'));
  await redis.hset(`pr:{${account}}`, ...keys.flatMap((key) => [`k${key}`, 0]));
  const append = async (messageId, after) => {
    const write = (key) => store.writer.append({ recipientKey: key, key, account }, [{ body: '1', messageId, after }]);
    return new Set(await outcomes(keys.map(write)));
  };
  const acknowledge = (messageId) =>
    store.queues.acknowledge(
      account,
      keys.map((key) => deliveryId(key, '1', messageId)),
    );
  expect(await append('first')).toEqual(new Set([1]));
  expect(await acknowledge('first')).toMatchObject({ count: keys.length, status: { count: 0 } });
  expect(await append('second', 'first')).toEqual(new Set([1]));
  expect(await append('first')).toEqual(new Set([0]));
});

test.each(['CROSSSLOT', 'ERR CROSSSLOT'])(
  '%s from shards behind one address names the cure, and may be retried',
  (code) => {
    const warnings = [];
    const client = new RedisClient(undefined, (reason) => warnings.push(reason));
    expect(client.refusalOf(`${code} Keys in request don't hash to the same slot`, 'enqueue').code).toBe(
      'store-unavailable',
    );
    expect(warnings).toEqual([expect.stringContaining('RELAY_MANAGED_STORE=true')]);
  },
);
