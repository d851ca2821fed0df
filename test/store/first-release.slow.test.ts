import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { buildFirstRelease, hasFirstRelease } from '../agent/support/first-release.ts';
import { startRedis } from '../support/redis.ts';
import { startRelay, temporaryFolder } from '../support/relay.ts';
import { shared } from '../support/shared.ts';
import { createWallet, enrolled, post, sendKeyEnvelope } from '../support/wallet.ts';
import { PUBLIC_URL } from './fixtures.ts';

describe.skipIf(!hasFirstRelease)('a relay of release 0.1.0', () => {
  const first = shared(async () => ({ ...(await import(join(buildFirstRelease(), 'dist', 'index.js'))) }));
  const startOld = async (options) => {
    const quiet = { port: 0, adminPort: 0, logLevel: 'silent', dataDir: temporaryFolder() };
    const relay = await first.createRelay({ ...quiet, ...options });
    onTestFinished(() => relay.close());
    return relay;
  };
  const sender = (sendKey) => async (relay, id) => (await post(relay.url, sendKeyEnvelope(sendKey, id, id))).status;

  test('leaves a data folder whose messages, ids and duplicates all hold', async () => {
    const options = { dataDir: temporaryFolder(), publicUrl: PUBLIC_URL };
    const old = await startOld(options);
    const before = await enrolled(old);
    const send = sender(await before.sendKey());
    await send(old, 'acknowledged');
    await before.acknowledge(await before.poll());
    await send(old, 'waiting');
    await before.send(before.did, 1, 2);
    const waiting = await before.poll();
    await old.close();

    const relay = await startRelay(options);
    const bob = await createWallet(relay, { identity: before.identity });
    expect([relay.did, waiting.length]).toEqual([old.did, 3]);
    expect(await bob.poll()).toEqual(waiting);
    expect(await bob.acknowledge(waiting)).toMatchObject({ message_count: 0, total_bytes: 0 });
    const statuses = await Promise.all(['acknowledged', 'waiting', 'new'].map((id) => send(relay, id)));
    expect(statuses).toEqual([409, 409, 200]);
  });

  test("serves beside today's, which knows what is acknowledged there", async () => {
    const options = { redisUrl: (await startRedis()).url, publicUrl: PUBLIC_URL };
    const old = await startOld(options);
    const relay = await startRelay(options);
    const atNew = await enrolled(relay);
    const atOld = await createWallet(old, { identity: atNew.identity });
    const send = sender(await atNew.sendKey());
    const socket = await atOld.live();
    await send(relay, 'one');
    await atOld.acknowledge(await socket.pushes(1));
    await send(old, 'two');
    expect(await atNew.acknowledge(await atNew.poll())).toMatchObject({ message_count: 0 });
    expect([await send(relay, 'one'), await send(relay, 'two')]).toEqual([409, 409]);
  });
});
