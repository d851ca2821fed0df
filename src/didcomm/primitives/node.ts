import { createCipheriv, createDecipheriv, createHash, createHmac, randomBytes } from 'node:crypto';
import type { Primitives } from './contract.ts';
import { opensslCurves } from './openssl-curves.ts';

const KEY_WRAP_IV = Buffer.alloc(8, 0xa6);
const decoder = new TextDecoder('utf-8', { fatal: true });

const asBuffer = (bytes: Uint8Array) =>
  Buffer.isBuffer(bytes) ? bytes : Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);

export const primitives: Primitives = {
  toBase64url: (bytes) => asBuffer(bytes).toString('base64url'),
  fromBase64url(text) {
    const bytes = Buffer.from(text, 'base64url');
    if (bytes.toString('base64url') !== text) throw new SyntaxError('Not base64url');
    return bytes;
  },
  toUtf8: (text) => Buffer.from(text),
  fromUtf8: (bytes) => decoder.decode(bytes),
  concat: (parts) => Buffer.concat(parts),
  randomBytes,
  sha256: (data) => createHash('sha256').update(data).digest(),
  hmacSha512(key, parts) {
    const hmac = createHmac('sha512', key);
    for (const part of parts) hmac.update(part);
    return hmac.digest();
  },
  wrapKey: (kek, key) => createCipheriv('id-aes256-wrap', kek, KEY_WRAP_IV).update(key),
  unwrapKey: (kek, wrapped) => createDecipheriv('id-aes256-wrap', kek, KEY_WRAP_IV).update(wrapped),
  encryptCbc(key, iv, plaintext) {
    const cipher = createCipheriv('aes-256-cbc', key, iv);
    return Buffer.concat([cipher.update(plaintext), cipher.final()]);
  },
  decryptCbc(key, iv, ciphertext) {
    const cipher = createDecipheriv('aes-256-cbc', key, iv);
    return Buffer.concat([cipher.update(ciphertext), cipher.final()]);
  },
  encryptGcm(key, iv, aad, plaintext) {
    const cipher = createCipheriv('aes-256-gcm', key, iv).setAAD(aad);
    return Buffer.concat([cipher.update(plaintext), cipher.final(), cipher.getAuthTag()]);
  },
  decryptGcm(key, iv, aad, ciphertext, tag) {
    const cipher = createDecipheriv('aes-256-gcm', key, iv, { authTagLength: 16 }).setAAD(aad).setAuthTag(tag);
    const plaintext = cipher.update(ciphertext);
    cipher.final();
    return plaintext;
  },
  ...opensslCurves,
};
