import { expect, test } from 'vitest';
import { pack } from '../../src/didcomm/index.ts';
import { contentsOf, startInspectable } from '../store/contents.ts';
import {
  createIdentity,
  createSendKey,
  enrolled,
  FORWARD,
  forward,
  openSocket,
  PICKUP,
  PROBLEM_REPORT,
  post,
  seal,
  sendKeyEnvelope,
} from '../support/wallet.ts';
import { forwardText, keyOf, requestText, sealText, senderOf } from './raw.ts';

/** A relay with one waiting message, and a `[what, body, status, code]` for each kind of bad input. */
async function setUp() {
  const { relay, redis } = await startInspectable({ maxQueueMessages: 2 });
  const [bob, full] = [await enrolled(relay), await enrolled(relay)];
  const sendKey = await bob.sendKey();
  await bob.send(bob.did, 1);
  await full.send(full.did, 1, 2);
  const acknowledgement = [`${PICKUP}/messages-received`, { message_id_list: [(await bob.poll())[0].id] }];
  const good = JSON.parse(await forward(relay.did, bob.did, 2));
  const changed = (parts) => JSON.stringify({ ...good, ...parts });
  const flipped = (name) => changed({ [name]: (good[name][0] === 'A' ? 'B' : 'A') + good[name].slice(1) });
  const header = { ...JSON.parse(Buffer.from(good.protected, 'base64url')), alg: 'RSA-OAEP' };
  const forwardWith = (fields) =>
    sealText(relay, JSON.stringify({ ...JSON.parse(forwardText(bob.did, 2)), ...fields }));
  const asBob = requestText(bob, ...acknowledgement);
  const to = [await keyOf(relay.did)];
  const cases = [
    ['nothing', '', 400, 'empty-body'],
    ['no JSON', 'hello', 400, 'malformed'],
    ['no object', 'null', 400, 'malformed'],
    ['no envelope', '{}', 400, 'malformed'],
    ['bad UTF-8', Buffer.from([0x22, 0xff, 0x22]), 400, 'malformed'],
    ['deep nesting', '['.repeat(100_000), 400, 'too-deep'],
    ['deep plaintext', await sealText(relay, '['.repeat(100_000)), 400, 'too-deep'],
    ['changed ciphertext', flipped('ciphertext'), 400, 'undecryptable'],
    ['changed tag', flipped('tag'), 400, 'undecryptable'],
    ['another relay', await forward(createIdentity().did, bob.did, 2), 400, 'undecryptable'],
    [
      'unknown alg',
      changed({ protected: Buffer.from(JSON.stringify(header)).toString('base64url') }),
      400,
      'unsupported',
    ],
    ['unknown type', await seal({ type: 'https://example.org/a/1.0/b' }, relay.did), 400, 'unsupported-type'],
    ['no next', await forwardWith({ body: {} }), 400, 'malformed'],
    ['bad next', await forwardWith({ body: { next: 'bob' } }), 400, 'malformed'],
    ['no attachment', await forwardWith({ attachments: [] }), 400, 'malformed'],
    ['a link as attachment', await forwardWith({ attachments: [{ data: { links: [] } }] }), 400, 'malformed'],
    ['bad base64', await forwardWith({ attachments: [{ data: { base64: '*' } }] }), 400, 'malformed'],
    ['short sendKey', sendKeyEnvelope('a'.repeat(21)), 400, 'malformed'],
    ['long sendKey', sendKeyEnvelope('a'.repeat(129)), 400, 'malformed'],
    ['empty messageId', sendKeyEnvelope(sendKey, '', ''), 400, 'malformed'],
    ['long messageId', sendKeyEnvelope(sendKey, '', 'a'.repeat(129)), 400, 'malformed'],
    ['payload no string', sendKeyEnvelope(sendKey, {}), 400, 'malformed'],
    ['clear forward', forwardText(bob.did, 2), 400, 'malformed'],
    ['clear request', asBob, 401, 'unauthenticated'],
    ['anoncrypt request', await sealText(relay, asBob), 401, 'unauthenticated'],
    ["another's from", pack(asBob, { to, from: senderOf('X25519') }), 401, 'sender-mismatch'],
    [
      "another's kid",
      pack(asBob, { to, from: { ...senderOf('X25519'), kid: bob.identity.kid } }),
      400,
      'undecryptable',
    ],
    ['more than a queue holds', await forward(relay.did, bob.did, 2, 3, 4), 413, 'too-large'],
    ['unknown DID', await forward(relay.did, createIdentity().did, 2), 422, 'unknown-recipient'],
    ['unknown sendKey', sendKeyEnvelope(createSendKey()), 422, 'unknown-recipient'],
    ['full queue', await forward(relay.did, full.did, 3), 429, 'queue-full'],
  ];
  const before = await contentsOf(redis);
  const expectNoChange = async () => expect(await contentsOf(redis)).toEqual(before);
  return { relay, bob, sendKey, cases, expectNoChange };
}

test('over HTTP, bad input gets its own status and code, and changes nothing', async () => {
  const { relay, cases, expectNoChange } = await setUp();
  for (const [what, body, status, code] of cases) {
    const answer = await post(relay.url, body);
    const problem = { type: `urn:pickup-relay:problem:${code}`, status, code, title: expect.any(String) };
    expect.soft(answer, what).toMatchObject({ status, problem });
    expect.soft(answer.headers.has('retry-after'), what).toBe(status === 429);
  }
  await expectNoChange();
});

test('a socket with receipts is told the same for each frame, and stays open', async () => {
  const { relay, cases, expectNoChange } = await setUp();
  const { ws, receipts } = await openSocket(relay.url, { receipts: true });
  for (const [, body] of cases) ws.send(body);
  await expect.poll(() => receipts.length).toBe(cases.length);
  expect(receipts.sort((a, b) => a.frame - b.frame)).toEqual(
    cases.map(([, , status, code], i) => ({ frame: i + 1, status, code, retryAfter: status === 429 ? 5 : undefined })),
  );
  expect(ws.readyState).toBe(ws.OPEN);
  await expectNoChange();
});

test('a socket with neither receipts nor an agent is closed with 4000 plus the status', async () => {
  const { relay, cases } = await setUp();
  for (const [what, body, status] of cases) {
    const { ws, closed } = await openSocket(relay.url);
    ws.send(body);
    expect.soft(await closed, what).toBe(4000 + status);
  }
});

test("without receipts, success is silent and a refusal is a problem-report to the socket's agent", async () => {
  const { relay, bob, sendKey } = await setUp();
  const socket = await bob.connect();
  await socket.status();
  const attachments = [{ data: { json: 1 } }];
  const frames = [
    sendKeyEnvelope(sendKey, '', 'twice'),
    sendKeyEnvelope(sendKey, '', 'twice'),
    await seal({ id: 'lost', type: FORWARD, body: { next: createIdentity().did }, attachments }, relay.did),
  ];
  for (const frame of frames) socket.ws.send(frame);
  expect(await socket.status()).toMatchObject({ message_count: 2 });
  const reports = socket.messages.slice(1, -1).map(({ type, pthid, body }) => [type, pthid, body.code]);
  expect(reports.sort()).toEqual([
    [PROBLEM_REPORT, 'lost', 'e.p.req.unknown-recipient'],
    [PROBLEM_REPORT, 'twice', 'e.m.msg.duplicate'],
  ]);
});

test('an unsupported algorithm or DID method is named, and an unopened envelope has one answer', async () => {
  const { relay, cases } = await setUp();
  const answer = async (body) => (await post(relay.url, body)).text;
  expect(await answer(cases.find(([what]) => what === 'unknown alg')[1])).toContain('RSA-OAEP');
  const from = { ...senderOf('X25519'), kid: 'did:prism:abc#key-1' };
  expect(await answer(pack('{}', { to: [await keyOf(relay.did)], from }))).toContain('did:prism');
  const unopened = cases.filter(([, , , code]) => code === 'undecryptable');
  expect(new Set(await Promise.all(unopened.map(([, body]) => answer(body)))).size).toBe(1);
});
