import { createHmac, hash } from 'node:crypto';
import { expect, test } from 'vitest';
import { deliveryId } from '../../src/relay/store/names.ts';
import { enrolled, post, sendKeyEnvelope } from '../support/wallet.ts';
import { openStoreAt, startInspectable } from './contents.ts';

const HOUR = 3_600_000_000;
const DAY_SECONDS = 86_400;

/** An account with a sendKey. `pass` sends a messageId and acknowledges it. */
async function setUp() {
  const { relay, redis } = await startInspectable();
  const bob = await enrolled(relay);
  const sendKey = await bob.sendKey();
  const [account] = await redis.keys('pr:{*}');
  const send = async (id, payload = '') => (await post(relay.url, sendKeyEnvelope(sendKey, payload, id))).status;
  const pass = async (id) => {
    expect(await send(id)).toBe(200);
    const messages = await bob.poll();
    await bob.acknowledge(messages);
    return messages;
  };
  return { redis, bob, account, send, pass };
}

test('a messageId is known for a day, and once it is free its old delivery id does not name the new message', async () => {
  const { redis, bob, account, send, pass } = await setUp();
  const age = (hours) => redis.hincrby(`${account}:seen:0`, 's', -hours * HOUR);
  await pass('first');
  expect(await redis.ttl(`${account}:seen:0`)).toBeGreaterThan(2 * DAY_SECONDS - 60);
  await age(25);
  const old = await pass('same');
  expect(await redis.ttl(`${account}:seen:1`)).toBeGreaterThan(DAY_SECONDS - 60);
  await pass('second');
  await age(23.9);
  await pass('third');
  expect([await send('first'), await send('same', 'new')]).toEqual([409, 409]);
  await age(0.2);
  await pass('fourth');
  expect([await send('second'), await send('same', 'new')]).toEqual([409, 200]);
  expect(await bob.acknowledge(old)).toMatchObject({ message_count: 1 });
});

test('an entry that release 0.1.0 writes counts for a day', async () => {
  const { redis, account, send, pass } = await setUp();
  const [{ id }] = await pass('old');
  await redis.del(`${account}:seen:0`);
  const writeAged = async (hours) => {
    await redis.zadd(`${account}:seen`, Date.now() * 1000 - hours * HOUR, id.slice(0, 43));
    await redis.hset(account, 't', Date.now() * 1000);
  };
  await writeAged(23.9);
  expect(await send('old')).toBe(409);
  await writeAged(24.1);
  expect(await send('old')).toBe(200);
});

// This pins the stored form: a release that computed another digest would forget every entry.
test('a digest is keyed by a secret that follows from the naming key', async () => {
  const { redis, account, pass } = await setUp();
  const [{ id }] = await pass('one');
  const { namingKey } = JSON.parse(await redis.hget('pr:meta', 'secrets'));
  const secret = createHmac('sha256', Buffer.from(namingKey, 'base64url')).update('window').digest('base64url');
  const hex = hash('sha1', secret.slice(0, 24) + id.slice(0, 43));
  expect(await redis.hgetBuffer(`${account}:seen:0`, hex.slice(16, 18))).toEqual(Buffer.from(hex.slice(0, 16), 'hex'));
});

test('a message is known until 10,000 more are acknowledged, in under 40 bytes, which usage counts', async () => {
  const { relay, redis, redisUrl } = await startInspectable();
  const bob = await enrolled(relay);
  const { writer, queues, gauge } = await openStoreAt({ redisUrl });
  const route = await writer.route(bob.did);
  const bodies = (from, to) => Array.from({ length: to - from }, (_, i) => ({ body: String(from + i) }));
  let passed = 0;
  const passUpTo = async (end) => {
    for (; passed < end; passed = Math.min(passed + 1000, end)) {
      const messages = bodies(passed, Math.min(passed + 1000, end));
      expect(await writer.append(route, messages)).toBe(messages.length);
      await queues.acknowledge(
        route.account,
        messages.map(({ body }) => deliveryId(route.key, body)),
      );
    }
  };
  for (const count of [20, 200, 1000, 3000, 10_000, 19_999]) {
    await passUpTo(count);
    let bytes = 0;
    for (const key of await redis.keys('*:seen*')) bytes += await redis.memory('USAGE', key, 'SAMPLES', 0);
    expect(bytes / count).toBeLessThan(40);
    const ratio = (await gauge.usage(route.account)).messages / bytes;
    expect(ratio).toBeGreaterThan(0.5);
    expect(ratio).toBeLessThan(2);
  }
  expect(await writer.append(route, bodies(9500, 10_500))).toBe(0);
  await passUpTo(20_000);
  expect(await writer.append(route, bodies(9500, 10_500))).toBe(500);
}, 60_000);
