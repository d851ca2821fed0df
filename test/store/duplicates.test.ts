import { expect, test } from 'vitest';
import { api, lookUp } from '../operator/operator.ts';
import { sharedRelay, startRelay } from '../support/relay.ts';
import { createIdentity, enrolled, forward, post, sendKeyEnvelope } from '../support/wallet.ts';

const relay = sharedRelay();

test('a forward that is sent again is queued once, in a new envelope too, also after its acknowledgement', async () => {
  const bob = await enrolled(relay);
  const envelope = await forward(relay.did, bob.did, { n: 1 });
  const answers = await Promise.all([
    post(relay.url, envelope),
    post(relay.url, envelope),
    bob.send(bob.did, { n: 1 }),
  ]);
  expect(answers.map(({ status }) => status)).toEqual([200, 200, 200]);
  await bob.send(bob.identity.kid, { n: 1 }, { n: 2 }, { n: 2 });
  const messages = await bob.poll();
  expect(messages.map(({ json }) => json.n)).toEqual([1, 2]);
  await bob.acknowledge(messages);
  expect(await post(relay.url, envelope)).toMatchObject({ status: 200 });
  expect(await bob.status()).toMatchObject({ message_count: 0 });
});

test('the same content for two keys is two messages', async () => {
  const bob = await enrolled(relay);
  const { did } = createIdentity();
  await bob.register(did);
  for (const next of [bob.did, did]) await bob.send(next, { n: 1 });
  const [first, second] = await bob.poll();
  await bob.acknowledge([first]);
  expect(await bob.poll()).toEqual([second]);
});

test('a refused message is not seen, and a full queue still knows its duplicates', async () => {
  const relay = await startRelay({ maxQueueMessages: 1 });
  const bob = await enrolled(relay);
  const sendKey = await bob.sendKey();
  const send = async (id) => (await post(relay.url, sendKeyEnvelope(sendKey, '', id))).status;
  expect([await send('1'), await send('2'), await send('1')]).toEqual([200, 429, 409]);
  await bob.acknowledge(await bob.poll());
  expect(await send('2')).toBe(200);
});

test.each(['a purge', 'the retention period'])(
  'a message that %s has deleted is stored when it is sent again',
  async (cause) => {
    const relay = await startRelay(cause === 'a purge' ? {} : { retention: 1 });
    const bob = await enrolled(relay);
    const envelopes = [await forward(relay.did, bob.did, 'one'), sendKeyEnvelope(await bob.sendKey())];
    const sendBoth = () => Promise.all(envelopes.map(async (envelope) => (await post(relay.url, envelope)).status));
    await sendBoth();
    if (cause === 'a purge') await api(relay, 'purge', await lookUp(relay, bob.did));
    await expect.poll(() => bob.status()).toMatchObject({ message_count: 0 });
    expect(await sendBoth()).toEqual([200, 200]);
    expect(await bob.poll()).toHaveLength(2);
  },
);
