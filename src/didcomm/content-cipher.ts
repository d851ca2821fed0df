import { xchacha20poly1305 } from '@noble/ciphers/chacha.js';
import { equalBytes } from '@noble/ciphers/utils.js';
import { primitives } from '#primitives';
import { undecryptable, unsupported } from './errors.ts';

export type CipherName = 'A256CBC-HS512' | 'A256GCM' | 'XC20P';
export type Sealed = { ciphertext: Uint8Array; tag: Uint8Array };

export interface ContentCipher {
  name: CipherName;
  keyLength: number;
  ivLength: number;
  tagLength: number;
  encrypt(key: Uint8Array, iv: Uint8Array, aad: Uint8Array, plaintext: Uint8Array): Sealed;
  decrypt(key: Uint8Array, iv: Uint8Array, aad: Uint8Array, sealed: Sealed): Uint8Array;
}

const splitTag = (bytes: Uint8Array): Sealed => ({ ciphertext: bytes.subarray(0, -16), tag: bytes.subarray(-16) });

/** RFC 7518, section 5.2.2.1. */
function cbcTag(key: Uint8Array, iv: Uint8Array, aad: Uint8Array, ciphertext: Uint8Array): Uint8Array {
  const bits = aad.length * 8;
  const aadLength = Uint8Array.of(0, 0, 0, 0, bits >>> 24, bits >>> 16, bits >>> 8, bits);
  return primitives.hmacSha512(key.subarray(0, 32), [aad, iv, ciphertext, aadLength]).subarray(0, 32);
}

const CIPHERS: ContentCipher[] = [
  {
    name: 'A256CBC-HS512',
    keyLength: 64,
    ivLength: 16,
    tagLength: 32,
    encrypt(key, iv, aad, plaintext) {
      const ciphertext = primitives.encryptCbc(key.subarray(32), iv, plaintext);
      return { ciphertext, tag: cbcTag(key, iv, aad, ciphertext) };
    },
    decrypt(key, iv, aad, { ciphertext, tag }) {
      if (!equalBytes(tag, cbcTag(key, iv, aad, ciphertext))) throw undecryptable();
      return primitives.decryptCbc(key.subarray(32), iv, ciphertext);
    },
  },
  {
    name: 'A256GCM',
    keyLength: 32,
    ivLength: 12,
    tagLength: 16,
    encrypt: (key, iv, aad, plaintext) => splitTag(primitives.encryptGcm(key, iv, aad, plaintext)),
    decrypt: (key, iv, aad, { ciphertext, tag }) => primitives.decryptGcm(key, iv, aad, ciphertext, tag),
  },
  {
    name: 'XC20P',
    keyLength: 32,
    ivLength: 24,
    tagLength: 16,
    encrypt: (key, iv, aad, plaintext) => splitTag(xchacha20poly1305(key, iv, aad).encrypt(plaintext)),
    decrypt: (key, iv, aad, { ciphertext, tag }) =>
      xchacha20poly1305(key, iv, aad).decrypt(primitives.concat([ciphertext, tag])),
  },
];

export function contentCipher(name: unknown): ContentCipher {
  const cipher = CIPHERS.find((known) => known.name === name);
  if (!cipher) throw unsupported('content cipher', name);
  return cipher;
}
