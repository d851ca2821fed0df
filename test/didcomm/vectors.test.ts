import { existsSync, readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { backends } from './backends.ts';

const file = new URL('../../../shared/vectors/didcomm-v2.1.json', import.meta.url);
const vectors = existsSync(file) ? JSON.parse(readFileSync(file, 'utf8')) : undefined;
if (!vectors) console.warn("The specification's test vectors are not in ../shared/vectors, so they are skipped.");

describe.skipIf(!vectors).each(backends)("the specification's vectors on $name", (layer) => {
  const keyring = {
    resolver: { resolve: async (did) => layer.readDocument(did, vectors.senderDoc) },
    findSecret(kid) {
      const jwk = vectors.recipientSecrets.find((secret) => secret.kid === kid);
      return jwk && layer.importSecretJwk(jwk);
    },
  };
  const alice = 'did:example:alice';

  test.each(['signed-EdDSA', 'signed-ES256', 'signed-ES256K'])('%s verifies, and only as it is', async (name) => {
    const signed = vectors.messages[name];
    const { message, signer } = await layer.openSigned(signed, keyring);
    expect(message).toEqual(vectors.plaintext);
    expect(signer).toBe(alice);
    const payload = Buffer.from(JSON.stringify({ ...vectors.plaintext, id: 'other' })).toString('base64url');
    await expect(layer.openSigned({ ...signed, payload }, keyring)).rejects.toMatchObject({ code: 'undecryptable' });
  });

  test.each([
    ['anoncrypt-X25519-XC20P', undefined, undefined],
    ['anoncrypt-P384-A256CBC-HS512', undefined, undefined],
    ['anoncrypt-P521-A256GCM', undefined, undefined],
    ['authcrypt-X25519-A256CBC-HS512', alice, undefined],
    ['signed-then-authcrypt-P256', alice, alice],
    ['signed-then-authcrypt-then-anoncrypt-P521-XC20P', alice, alice],
  ])('%s opens to the given plaintext', async (name, sender, signer) => {
    const opened = await layer.unpack(vectors.messages[name], keyring);
    expect(opened.message).toEqual(vectors.plaintext);
    expect([opened.sender?.did, opened.signer]).toEqual([sender, signer]);
  });
});
