import { Message } from 'didcomm-node';
import { describe, expect, test } from 'vitest';
import { backends } from './backends.ts';
import { FORMS } from './parties.ts';

// didcomm-node has neither P-384 nor P-521, and only the standard form of authcrypt.
const CURVES = ['X25519', 'P-256'];
const ANONCRYPT = {
  'A256CBC-HS512': 'A256cbcHs512EcdhEsA256kw',
  A256GCM: 'A256gcmEcdhEsA256kw',
  XC20P: 'Xc20pEcdhEsA256kw',
};
const CASES = CURVES.flatMap((curve) =>
  FORMS.filter(({ dialect }) => dialect === 'standard').map((form) => ({ curve, ...form })),
);
const [alice, bob] = ['did:example:alice', 'did:example:bob'];
const message = {
  id: '1',
  typ: 'application/didcomm-plain+json',
  type: 'note',
  from: alice,
  to: [bob],
  body: { a: 'é' },
};

/** Alice, and Bob with two keys, as each of the two libraries wants them. */
function world(layer, curve, signingCurve = 'Ed25519') {
  const keys = new Map([`${alice}#e`, `${bob}#e2`, `${bob}#e1`].map((kid) => [kid, layer.generateKey(curve)]));
  keys.set(`${alice}#v`, layer.generateKey(signingCurve));
  const idsOf = (prefix) => [...keys.keys()].filter((kid) => kid.startsWith(prefix));
  const documentOf = (did) => ({
    id: did,
    keyAgreement: idsOf(`${did}#e`),
    authentication: idsOf(`${did}#v`),
    service: [],
    verificationMethod: idsOf(did).map((id) => {
      const { d: _, ...publicKeyJwk } = layer.exportSecretJwk(keys.get(id));
      return { id, type: 'JsonWebKey2020', controller: did, publicKeyJwk };
    }),
  });
  const secrets = {
    get_secret: async (id) => ({ id, type: 'JsonWebKey2020', privateKeyJwk: layer.exportSecretJwk(keys.get(id)) }),
    find_secrets: async (ids) => ids,
  };
  return {
    theirs: [{ resolve: async (did) => documentOf(did) }, secrets],
    ours: {
      resolver: { resolve: async (did) => layer.readDocument(did, documentOf(did)) },
      findSecret: (kid) => (kid === `${bob}#e1` ? keys.get(kid) : undefined),
    },
    from: { kid: `${alice}#e`, key: keys.get(`${alice}#e`) },
    to: idsOf(bob).map((kid) => ({ kid, key: keys.get(kid).publicKey })),
  };
}

describe.each(backends)('didcomm-node and $name', (layer) => {
  test.each(CASES)('it opens our $curve $cipher, authcrypt $authcrypt', async ({ curve, cipher, authcrypt }) => {
    const { theirs, from, to } = world(layer, curve);
    const envelope = layer.pack(JSON.stringify(message), { to, cipher, from: authcrypt ? from : undefined });
    const [opened, facts] = await Message.unpack(envelope, ...theirs, { expect_decrypt_by_all_keys: true });
    expect(opened.as_value()).toEqual(message);
    expect(facts.authenticated).toBe(authcrypt);
  });

  test.each(CASES)('we open its $curve $cipher, authcrypt $authcrypt', async ({ curve, cipher, authcrypt }) => {
    const { theirs, ours } = world(layer, curve);
    const options = { forward: false, enc_alg_anon: ANONCRYPT[cipher] };
    const [envelope] = await new Message(message).pack_encrypted(
      bob,
      authcrypt ? alice : null,
      null,
      ...theirs,
      options,
    );
    const opened = await layer.unpack(JSON.parse(envelope), ours);
    expect(opened.message).toEqual(message);
    expect(opened.sender?.did).toBe(authcrypt ? alice : undefined);
  });

  test.each(['Ed25519', 'P-256', 'secp256k1'])('we open its %s signature under a hidden sender', async (signing) => {
    const { theirs, ours } = world(layer, 'X25519', signing);
    const options = { forward: false, protect_sender: true };
    const [envelope] = await new Message(message).pack_encrypted(bob, alice, alice, ...theirs, options);
    const opened = await layer.unpack(JSON.parse(envelope), ours);
    expect(opened).toMatchObject({ message, signer: alice, sender: { did: alice } });
  });
});
