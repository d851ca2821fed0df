import { createCipheriv, createDecipheriv, createHmac, hash } from 'node:crypto';
import { xchacha20poly1305 } from '@noble/ciphers/chacha.js';
import { gather, randomBytes } from './buffers.ts';
import type { Aead, Part, Primitives } from './contract.ts';
import { nobleAead } from './noble-aead.ts';
import { opensslCurves } from './openssl-curves.ts';

const BLOCK = 16;
const KEY_WRAP_IV = Buffer.alloc(8, 0xa6);
/** The base64url digits that leave no spare bit set, by the length of an unfinished last group. */
const LAST_DIGITS: Record<number, string> = { 1: '', 2: 'AQgw', 3: 'AEIMQUYcgkosw048' };

const toBase64url = (data: Part) => (Buffer.isBuffer(data) ? data : gather([data])).toString('base64url');

/**
 * Node's decoder takes both alphabets, skips or stops at other ASCII, reads only the low byte of wider characters and
 * ignores spare bits. Each is ruled out here, because encoding the bytes again to compare them slows large messages.
 */
function fromBase64url(text: string): Uint8Array {
  const bytes = Buffer.from(text, 'base64url');
  const plain = Buffer.byteLength(text) === text.length && !text.includes('+') && !text.includes('/');
  const nothingSkipped = bytes.length === Math.floor((text.length * 3) / 4);
  const endsWell = LAST_DIGITS[text.length % 4]?.includes(text.slice(-1)) ?? true;
  if (!plain || !nothingSkipped || !endsWell) throw new SyntaxError('Not base64url');
  return bytes;
}

/** Padding by hand avoids `final()` and a copy of the result. That saves about 1% of a relay's CPU. */
function encryptCbc(key: Uint8Array, iv: Uint8Array, plaintext: string): Uint8Array {
  const bytes = gather([plaintext], BLOCK);
  const length = bytes.length - BLOCK;
  const padding = BLOCK - (length % BLOCK);
  return createCipheriv('aes-256-cbc', key, iv).update(bytes.fill(padding, length).subarray(0, length + padding));
}

function decryptCbc(key: Uint8Array, iv: Uint8Array, ciphertext: Uint8Array): Uint8Array {
  const padded = createDecipheriv('aes-256-cbc', key, iv).setAutoPadding(false).update(ciphertext);
  const padding = padded[padded.length - 1] ?? 0;
  let valid = padded.length === ciphertext.length && padding >= 1 && padding <= BLOCK;
  for (let back = 2; valid && back <= padding; back++) valid = padded[padded.length - back] === padding;
  if (!valid) throw new RangeError('Bad padding');
  return padded.subarray(0, -padding);
}

export function opensslAead(algorithm: 'aes-256-gcm' | 'chacha20-poly1305'): Aead {
  // The two are used alike, but Node's types give each its own overload.
  const name = algorithm as 'aes-256-gcm';
  return {
    encrypt(key, iv, aad, plaintext) {
      const cipher = createCipheriv(name, key, iv).setAAD(gather([aad]));
      const ciphertext = cipher.update(gather([plaintext]));
      cipher.final();
      return { ciphertext, tag: cipher.getAuthTag() };
    },
    decrypt(key, iv, aad, { ciphertext, tag }) {
      const cipher = createDecipheriv(name, key, iv, { authTagLength: 16 });
      cipher.setAuthTag(tag).setAAD(gather([aad]));
      const plaintext = cipher.update(ciphertext);
      cipher.final();
      return plaintext;
    },
  };
}

/** Uses node:crypto for everything except XChaCha20-Poly1305, which it lacks. */
export const openssl: Primitives = {
  toBase64url,
  fromBase64url,
  toUtf8: (text) => Buffer.from(text),
  concat: (parts) => Buffer.from(gather(parts)),
  randomBytes,

  // Going through a string puts the digest in Buffer's pool. That saves an allocation, and about 1% of a relay's CPU.
  sha256: (parts) => Buffer.from(hash('sha256', gather(parts), 'binary'), 'binary'),
  hmacSha512Half: (key, parts) => createHmac('sha512', key).update(gather(parts)).digest().subarray(0, 32),
  wrapKey: (kek, key) => createCipheriv('id-aes256-wrap', kek, KEY_WRAP_IV).update(key),
  unwrapKey: (kek, wrapped) => createDecipheriv('id-aes256-wrap', kek, KEY_WRAP_IV).update(wrapped),
  encryptCbc,
  decryptCbc,
  gcm: opensslAead('aes-256-gcm'),
  xchacha: nobleAead(xchacha20poly1305),

  ...opensslCurves,
};
