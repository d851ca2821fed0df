import {
  createECDH,
  createPrivateKey,
  createPublicKey,
  diffieHellman,
  ECDH,
  generateKeyPairSync,
  type KeyObject,
  randomBytes,
  verify,
} from 'node:crypto';
import type { Curve, EphemeralKey, Primitives, PublicKey, SecretKey } from './contract.ts';

export type Curves = Pick<Primitives, 'randomSecret' | 'publicOf' | 'decompress' | 'ephemeralKey' | 'agree' | 'verify'>;

const WEIERSTRASS = {
  'P-256': { name: 'prime256v1', size: 32 },
  'P-384': { name: 'secp384r1', size: 48 },
  'P-521': { name: 'secp521r1', size: 66 },
  secp256k1: { name: 'secp256k1', size: 32 },
};

const isOctetCurve = (curve: Curve) => curve === 'X25519' || curve === 'Ed25519';
const text = (bytes: Uint8Array) => Buffer.from(bytes).toString('base64url');
const rawPublic = (key: KeyObject) => Buffer.from(key.export({ format: 'jwk' }).x ?? '', 'base64url');

function weierstrass(curve: Curve) {
  if (isOctetCurve(curve)) throw new RangeError(`${curve} is not a Weierstrass curve`);
  return WEIERSTRASS[curve];
}

function importPublic({ curve, bytes }: PublicKey): KeyObject {
  if (isOctetCurve(curve)) return createPublicKey({ format: 'jwk', key: { kty: 'OKP', crv: curve, x: text(bytes) } });
  const middle = 1 + weierstrass(curve).size;
  const key = { kty: 'EC', crv: curve, x: text(bytes.subarray(1, middle)), y: text(bytes.subarray(middle)) };
  return createPublicKey({ format: 'jwk', key });
}

/** Node wants an `x` in a secret JWK, but derives the public key from `d`. */
function importOctetSecret(curve: Curve, secret: Uint8Array): KeyObject {
  return createPrivateKey({ format: 'jwk', key: { kty: 'OKP', crv: curve, d: text(secret), x: '' } });
}

function importEcdh(curve: Curve, secret: Uint8Array): ECDH {
  const ecdh = createECDH(weierstrass(curve).name);
  ecdh.setPrivateKey(secret);
  return ecdh;
}

const imported = new WeakMap<SecretKey, KeyObject | ECDH>();

function importSecret(secret: SecretKey): KeyObject | ECDH {
  let handle = imported.get(secret);
  if (!handle) {
    handle = (isOctetCurve(secret.curve) ? importOctetSecret : importEcdh)(secret.curve, secret.bytes);
    imported.set(secret, handle);
  }
  return handle;
}

function agree(secret: KeyObject | ECDH, peer: PublicKey): Uint8Array {
  if (secret instanceof ECDH) return secret.computeSecret(peer.bytes);
  return diffieHellman({ privateKey: secret, publicKey: importPublic(peer) });
}

function ephemeralKey(curve: Curve): EphemeralKey {
  if (curve === 'X25519') {
    const { privateKey, publicKey } = generateKeyPairSync('x25519');
    return { publicKey: { curve, bytes: rawPublic(publicKey) }, agree: (peer) => agree(privateKey, peer) };
  }
  const ecdh = createECDH(weierstrass(curve).name);
  return { publicKey: { curve, bytes: ecdh.generateKeys() }, agree: (peer) => agree(ecdh, peer) };
}

function randomSecret(curve: Curve): Uint8Array {
  if (isOctetCurve(curve)) return randomBytes(32);
  const { name, size } = weierstrass(curve);
  const ecdh = createECDH(name);
  ecdh.generateKeys();
  // getPrivateKey drops leading zeros, which a JWK must keep.
  return Buffer.from(ecdh.getPrivateKey('hex').padStart(2 * size, '0'), 'hex');
}

export const opensslCurves: Curves = {
  randomSecret,
  publicOf: (curve, secret) =>
    isOctetCurve(curve) ? rawPublic(importOctetSecret(curve, secret)) : importEcdh(curve, secret).getPublicKey(),
  decompress: (curve, point) => ECDH.convertKey(point, weierstrass(curve).name) as Buffer,
  ephemeralKey,
  agree: (secret, peer) => agree(importSecret(secret), peer),
  verify: (key, data, signature) =>
    verify(
      key.curve === 'Ed25519' ? null : 'sha256',
      data,
      { key: importPublic(key), dsaEncoding: 'ieee-p1363' },
      signature,
    ),
};
