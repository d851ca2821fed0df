import { expect, test } from 'vitest';
import { api, scrape, sendMessages } from '../operator/operator.ts';
import { startInspectable } from '../store/contents.ts';
import { TOPOLOGIES } from '../store/topologies.ts';
import { startRedis } from '../support/redis.ts';
import { spawnRelay, startRelay } from '../support/relay.ts';
import { asVariables, commandsOfForwards, nextDue, phoneAt, storeSleepingPhones } from './phones.ts';
import { STAND_INS } from './stand-ins.ts';

const adminToken = 'a-token-for-tests';

test.each(TOPOLOGIES)(
  'two nodes on %s wake a phone once, and only if it does not acknowledge',
  async (_, startStore) => {
    const [{ url: redisUrl, redis }, fcm] = [await startStore(), await STAND_INS.fcm()];
    const [a, b] = [await startRelay({ redisUrl, ...fcm.settings }), await startRelay({ redisUrl, ...fcm.settings })];
    const [asleep, dead, live] = [await phoneAt(a, fcm), await phoneAt(a, fcm), await phoneAt(a, fcm)];
    const due = ({ account }) => nextDue(redis, 'fcm', account);
    const burst = ({ send }) => Promise.all(Array.from({ length: 20 }, (_, i) => send(1, i % 2 ? a : b)));

    const since = Date.now();
    await burst(asleep);
    await asleep.woken();
    expect(await due(asleep)).toBeGreaterThanOrEqual(since + 60_000);

    const socket = await live.wallet.live({ url: b.url });
    socket.onPush = (messages) => socket.acknowledge(messages);
    (await dead.wallet.live({ url: b.url })).ws.pause();
    const sentAt = Date.now();
    await dead.send();
    expect(await due(dead)).toBeLessThanOrEqual(Date.now() + 5001);
    await burst(live);
    await dead.woken();
    expect(dead.pushes()[0].at).toBeGreaterThanOrEqual(sentAt + 5000);

    await expect.poll(() => due(live)).toBe(0);
    expect([asleep, dead, live].map(({ attempts }) => attempts().length)).toEqual([1, 1, 0]);
    await expect
      .poll(async () => (await api(a, 'overview')).push)
      .toMatchObject([{ service: 'fcm', sent: 2, failed: 0, due: 0 }]);
    await api(b, 'delete', { account: asleep.account });
    expect(await redis.zrange('pr:wake-ups:fcm', 0, -1)).toEqual([dead.account]);
  },
);

test('another node sends the push that a killed node had claimed, and one that never reached the index', async () => {
  const [{ url: redisUrl }, fcm] = [await startRedis(), await STAND_INS.fcm()];
  const variables = asVariables({ redisUrl, adminToken, workers: 2, ...fcm.settings });
  const doomed = { ...(await spawnRelay(variables)), adminToken };
  const [claimed, missed] = [await phoneAt(doomed, fcm), await phoneAt(doomed, fcm)];
  fcm.answer(claimed.token, new Promise(() => {}));
  await claimed.send();
  await expect.poll(claimed.attempts).toHaveLength(1);
  doomed.child.kill('SIGKILL');
  await startRelay({ redisUrl, ...fcm.settings });
  // A node without the provider leaves no entry in the index, like one that dies just after storing the message.
  await missed.send(1, await startRelay({ redisUrl }));
  await expect.poll(() => [claimed.pushes().length, missed.pushes().length], { timeout: 90_000 }).toEqual([1, 1]);
}, 120_000);

test('10,000 due wake-ups wait in Redis while the provider hangs, forwards go on, and each is then sent once', async () => {
  const [{ url: redisUrl }, fcm, COUNT] = [await startRedis(), await STAND_INS.fcm(), 10_000];
  const settings = { redisUrl, adminToken, deliveryLog: false, ...fcm.settings };
  await storeSleepingPhones(settings, COUNT);
  let release;
  const hanging = new Promise((resolve) => (release = resolve));
  fcm.usualAnswer = () => hanging;
  const start = async () => ({ ...(await spawnRelay(asVariables(settings))), adminToken });
  const [a, b] = await Promise.all([start(), start()]);
  await expect.poll(() => fcm.open).toBe(100);

  const { wallet, sendKey } = await phoneAt(a, fcm);
  const socket = await wallet.live({ url: b.url });
  await sendMessages(a, sendKey, 20);
  await socket.acknowledge(await socket.pushes(20));
  expect((await scrape(a))['fleet_due_wake_ups{service="fcm"}']).toBeGreaterThan(COUNT * 0.9);
  // Each node has 50 under way. The stand-in may see the next 50 before it notices that those have timed out.
  expect(fcm.mostOpen).toBeLessThanOrEqual(200);

  const mayTimeOut = new Set(fcm.attempts.map(({ token }) => token));
  release();
  const tokens = () => fcm.attempts.map(({ token }) => token).filter((token) => token.startsWith('token-'));
  await expect.poll(() => new Set(tokens()).size, { timeout: 150_000, interval: 250 }).toBe(COUNT);
  const later = tokens().filter((token) => !mayTimeOut.has(token));
  expect(later).toHaveLength(new Set(later).size);
}, 240_000);

test('without a provider, a forward runs no command for wake-ups, even for an account that has a token', async () => {
  const fcm = await STAND_INS.fcm();
  const { relay, redis, another } = await startInspectable(fcm.settings);
  const [phone, plain] = [await phoneAt(relay, fcm), await another({})];
  await relay.close();
  expect(await commandsOfForwards(redis, () => phone.send(2, plain))).toEqual(
    Array(2).fill(['TIME', 'HMGET', 'HMGET', 'HMGET', 'XADD', 'ZADD', 'HSET', 'SPUBLISH']),
  );
  expect(await redis.keys('pr:wake-ups:*')).toEqual([]);
});
