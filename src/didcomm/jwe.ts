import { primitives } from '#primitives';
import { type ContentCipher, contentCipher } from './content-cipher.ts';
import { MAX_DID_LENGTH } from './did.ts';
import { decodeBase64, decodeJson, decodeUtf8, toBase64url } from './encoding.ts';
import { malformed, orElse, undecryptable, unsupported } from './errors.ts';
import { isObject, type JsonObject } from './json.ts';
import {
  ANONCRYPT,
  AUTHCRYPT,
  checkAuthcryptCipher,
  type Dialect,
  deriveWrappingKey,
  EMPTY,
  staticSecretOf,
} from './key-agreement.ts';
import { canAgree, importPublicJwk, type PublicKey, type SecretKey } from './keys.ts';

export const MAX_RECIPIENTS = 64;
const MAX_PROTECTED_LENGTH = 32 * 1024;

export type Recipient = { kid: string; encryptedKey: string };

/** An encrypted envelope whose form has been checked. The bulky parts are still base64url. */
export interface Jwe {
  cipher: ContentCipher;
  dialect: Dialect;
  /** Present exactly when the envelope is authcrypt. */
  senderKid: string | undefined;
  ephemeralKey: PublicKey;
  apu: Uint8Array;
  apv: Uint8Array;
  recipients: Recipient[];
  aad: string;
  iv: string;
  ciphertext: string;
  tag: string;
}

export function readJwe(envelope: JsonObject): Jwe {
  const encodedHeader = text(envelope, 'protected', MAX_PROTECTED_LENGTH);
  const header = decodeJson(encodedHeader);
  if (!isObject(header)) throw malformed('The protected header must be a JSON object.');
  const { alg } = header;
  if (alg !== ANONCRYPT && alg !== AUTHCRYPT) throw unsupported('key agreement algorithm', alg);
  if (header.zip !== undefined) throw unsupported('compression', header.zip);
  if (header.crit !== undefined) throw unsupported('header', 'crit');
  const cipher = contentCipher(header.enc);
  const apu = partyInfo(header, 'apu');
  const dialect = alg === AUTHCRYPT && apu.length === 0 ? 'draft3' : 'standard';
  if (alg === AUTHCRYPT) checkAuthcryptCipher(cipher.name, dialect);
  return {
    cipher,
    dialect,
    senderKid: alg === AUTHCRYPT ? senderKidOf(header, apu) : undefined,
    ephemeralKey: ephemeralKeyOf(header),
    apu,
    apv: partyInfo(header, 'apv'),
    recipients: recipientsOf(envelope),
    aad: envelope.aad ? `${encodedHeader}.${extraAad(envelope)}` : encodedHeader,
    iv: text(envelope, 'iv'),
    ciphertext: text(envelope, 'ciphertext'),
    tag: text(envelope, 'tag'),
  };
}

/** Every failure from here on looks the same from outside. */
export function decryptJwe(jwe: Jwe, recipient: Recipient, own: SecretKey, sender: PublicKey | undefined) {
  return orElse(() => {
    const { cipher } = jwe;
    const iv = decodeExactly(jwe.iv, cipher.ivLength);
    const tag = decodeExactly(jwe.tag, cipher.tagLength);
    const wrapped = decodeExactly(recipient.encryptedKey, cipher.keyLength + 8);
    const contentKey = primitives.unwrapKey(wrappingKey(jwe, tag, own, sender), wrapped);
    const content = cipher.decrypt(contentKey, iv, jwe.aad, { ciphertext: decode(jwe.ciphertext), tag });
    return { content: primitives.fromUtf8(content), fingerprint: toBase64url(tag) };
  }, undecryptable);
}

function wrappingKey(jwe: Jwe, tag: Uint8Array, own: SecretKey, sender: PublicKey | undefined): Uint8Array {
  if (jwe.ephemeralKey.curve !== own.curve || (sender && sender.curve !== own.curve)) throw undecryptable();
  return deriveWrappingKey({
    alg: sender ? AUTHCRYPT : ANONCRYPT,
    ephemeralSecret: primitives.agree(own, jwe.ephemeralKey),
    staticSecret: sender && staticSecretOf(own, sender),
    apu: jwe.apu,
    apv: jwe.apv,
    tag: sender && jwe.dialect === 'standard' ? tag : undefined,
  });
}

const decode = primitives.fromBase64url;

function decodeExactly(encoded: string, length: number): Uint8Array {
  const bytes = decode(encoded);
  if (bytes.length !== length) throw undecryptable();
  return bytes;
}

function text(holder: JsonObject, name: string, maxLength = Number.POSITIVE_INFINITY): string {
  const value = holder[name];
  if (typeof value !== 'string') throw malformed(`The envelope has no "${name}".`);
  if (value.length > maxLength) throw malformed(`The envelope's "${name}" is longer than ${maxLength} characters.`);
  return value;
}

function extraAad(envelope: JsonObject): string {
  const aad = text(envelope, 'aad', MAX_PROTECTED_LENGTH);
  if (!/^[\w-]+$/.test(aad)) throw malformed('The envelope\'s "aad" is not base64url.');
  return aad;
}

function partyInfo(header: JsonObject, name: 'apu' | 'apv'): Uint8Array {
  return header[name] ? decodeBase64(text(header, name)) : EMPTY;
}

function senderKidOf(header: JsonObject, apu: Uint8Array): string {
  return header.skid || apu.length === 0 ? text(header, 'skid') : decodeUtf8(apu);
}

function ephemeralKeyOf(header: JsonObject): PublicKey {
  const key = importPublicJwk(header.epk);
  if (!canAgree(key.curve)) throw unsupported('curve for key agreement', key.curve);
  return key;
}

/** JWE's flattened form has the one recipient's members at the top. */
function recipientsOf(envelope: JsonObject): Recipient[] {
  const entries = envelope.recipients ?? [envelope];
  if (!Array.isArray(entries) || entries.length === 0 || entries.length > MAX_RECIPIENTS) {
    throw malformed(`An envelope must have from 1 to ${MAX_RECIPIENTS} recipients.`);
  }
  return entries.map((entry) => {
    if (!isObject(entry) || !isObject(entry.header)) throw malformed('A recipient of the envelope has no "header".');
    return { kid: text(entry.header, 'kid', MAX_DID_LENGTH), encryptedKey: text(entry, 'encrypted_key') };
  });
}
