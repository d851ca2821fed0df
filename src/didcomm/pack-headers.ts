import { primitives } from '#primitives';
import type { CipherName } from './content-cipher.ts';
import { toBase64url, toUtf8 } from './encoding.ts';
import { ANONCRYPT, AUTHCRYPT, checkAuthcryptCipher, type Derivation, type Dialect, EMPTY } from './key-agreement.ts';
import { exportPublicJwk, type NamedKey, type NamedSecret, type PublicKey, type SecretKey } from './keys.ts';

/** The part of a protected header that is the same in every envelope from one sender. */
export interface SenderHeader extends Pick<Derivation, 'alg' | 'apu'> {
  kid: string | undefined;
  enc: CipherName;
  dialect: Dialect;
  /** The start of the header's base64url. It encodes whole groups of three bytes, so that more can be appended. */
  opening: string;
}

/** One entry for each secret key, which lives as long as the key. */
const lastSenderHeaders = new WeakMap<SecretKey, SenderHeader>();

export function senderHeader(from: NamedSecret | undefined, enc: CipherName, dialect: Dialect): SenderHeader {
  if (!from) return createSenderHeader(undefined, enc, dialect);
  const last = lastSenderHeaders.get(from.key);
  if (last?.kid === from.kid && last.enc === enc && last.dialect === dialect) return last;
  checkAuthcryptCipher(enc, dialect);
  const header = createSenderHeader(from.kid, enc, dialect);
  lastSenderHeaders.set(from.key, header);
  return header;
}

function createSenderHeader(kid: string | undefined, enc: CipherName, dialect: Dialect): SenderHeader {
  const alg = kid === undefined ? ANONCRYPT : AUTHCRYPT;
  const apu = kid !== undefined && dialect === 'standard' ? new Uint8Array(toUtf8(kid)) : EMPTY;
  const fields = { typ: 'application/didcomm-encrypted+json', alg, enc, skid: kid, apu: toBase64url(apu) || undefined };
  const start = toUtf8(`${JSON.stringify(fields).slice(0, -1)},`);
  const opening = toBase64url(primitives.concat([start, ' '.repeat((3 - (start.length % 3)) % 3)]));
  return { kid, enc, dialect, alg, apu, opening };
}

/** `apv`: the digest of the sorted recipient key ids. */
export function recipientsDigest(to: NamedKey[], dialect: Dialect): Uint8Array {
  if (dialect !== 'standard') return EMPTY;
  const kids = to.map(({ kid }) => kid);
  return primitives.sha256([kids.sort().join('.')]);
}

export function protectedHeader(sender: SenderHeader, apv: Uint8Array, ephemeralKey: PublicKey): string {
  const apvField = apv.length > 0 ? `"apv":"${toBase64url(apv)}",` : '';
  return sender.opening + toBase64url(`${apvField}"epk":${JSON.stringify(exportPublicJwk(ephemeralKey))}}`);
}

export const recipientHeader = ({ kid }: NamedKey) => `{"kid":${JSON.stringify(kid)}}`;
