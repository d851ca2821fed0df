import { primitives } from '#primitives';
import { type CipherName, contentCipher } from './content-cipher.ts';
import { encodeText, toBase64url, toUtf8 } from './encoding.ts';
import { malformed, orElse, unsupported } from './errors.ts';
import { ANONCRYPT, AUTHCRYPT, type Dialect, deriveWrappingKey, EMPTY, staticSecretOf } from './key-agreement.ts';
import { canAgree, exportPublicJwk, type NamedKey, type NamedSecret } from './keys.ts';

export interface PackOptions {
  /** Keys on one curve, which is the sender's too. */
  to: NamedKey[];
  /** Given: authcrypt. Absent: anoncrypt. */
  from?: NamedSecret;
  cipher?: CipherName;
  dialect?: Dialect;
}

/** Encrypts a message under a fresh ephemeral key, and returns the JSON text of the JWE. */
export function pack(plaintext: string, options: PackOptions): string {
  return orElse(
    () => seal(plaintext, options),
    () => malformed('A key is not valid for its curve.'),
  );
}

function seal(plaintext: string, { to, from, cipher: enc = 'A256CBC-HS512', dialect = 'standard' }: PackOptions) {
  const curve = to[0]?.key.curve;
  if (!curve) throw malformed('An envelope needs a recipient key.');
  if (!canAgree(curve)) throw unsupported('curve for key agreement', curve);
  if (to.some(({ key }) => key.curve !== curve) || (from && from.key.curve !== curve))
    throw malformed('All keys of an envelope must be on one curve.');
  const standard = dialect === 'standard';
  if (from && standard && enc !== 'A256CBC-HS512') throw unsupported('content cipher for authcrypt', enc);
  const cipher = contentCipher(enc);
  const alg = from ? AUTHCRYPT : ANONCRYPT;
  const apu = from && standard ? toUtf8(from.kid) : EMPTY;
  const apv = standard
    ? primitives.sha256(
        toUtf8(
          to
            .map(({ kid }) => kid)
            .sort()
            .join('.'),
        ),
      )
    : EMPTY;
  const ephemeral = primitives.ephemeralKey(curve);
  const header = encodeText(
    JSON.stringify({
      typ: 'application/didcomm-encrypted+json',
      alg,
      enc,
      skid: from?.kid,
      apu: toBase64url(apu) || undefined,
      apv: toBase64url(apv) || undefined,
      epk: exportPublicJwk(ephemeral.publicKey),
    }),
  );
  const contentKey = primitives.randomBytes(cipher.keyLength);
  const iv = primitives.randomBytes(cipher.ivLength);
  const { ciphertext, tag } = cipher.encrypt(contentKey, iv, toUtf8(header), toUtf8(plaintext));
  const recipients = to.map(({ kid, key }) => {
    const kek = deriveWrappingKey({
      alg,
      apu,
      apv,
      ephemeralSecret: ephemeral.agree(key),
      staticSecret: from && staticSecretOf(from.key, key),
      tag: from && standard ? tag : undefined,
    });
    return { header: { kid }, encrypted_key: toBase64url(primitives.wrapKey(kek, contentKey)) };
  });
  return `{"protected":"${header}","recipients":${JSON.stringify(recipients)},"iv":"${toBase64url(iv)}","ciphertext":"${toBase64url(ciphertext)}","tag":"${toBase64url(tag)}"}`;
}
