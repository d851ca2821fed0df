import { canonicalDid, didOf, isDid } from './did.ts';
import { DidcommError, malformed, undecryptable, unresolvable } from './errors.ts';
import { isObject, type JsonObject, parseJson } from './json.ts';
import { decryptJwe, readJwe } from './jwe.ts';
import { readJws, verifyJws } from './jws.ts';
import type { Dialect } from './key-agreement.ts';
import type { NamedKey, NamedSecret, SecretKey } from './keys.ts';
import { type Message, readMessage } from './message.ts';
import { findKey, type Resolver } from './resolver.ts';

export interface UnpackOptions {
  findSecret: (kid: string) => SecretKey | undefined | Promise<SecretKey | undefined>;
  resolver: Pick<Resolver, 'resolve'>;
}

export interface Sender {
  /** Canonical. */
  did: string;
  /** The DID as the message wrote it. */
  from: string;
  key: NamedKey;
}

export interface Opened {
  message: Message;
  /** The exact JSON text of the message. */
  plaintext: string;
  /** Our key, under the id that the sender wrote. */
  recipient: NamedSecret;
  /** Only when the message was authcrypted. */
  sender?: Sender;
  /** The canonical DID whose signature was verified. */
  signer?: string;
  dialect: Dialect;
  /** The tag of the innermost encrypted layer. Nobody who replays the envelope can change it. */
  fingerprint: string;
}

type Layer = Pick<Opened, 'recipient' | 'dialect' | 'fingerprint'> & {
  content: string;
  senderKey: NamedKey | undefined;
};

// A plaintext message may carry headers of any name, but only it has a `type`.
const isEncrypted = (value: unknown): value is JsonObject => isObject(value) && 'ciphertext' in value && !value.type;
const isSigned = (value: unknown): value is JsonObject => isObject(value) && 'payload' in value && !value.type;

/** Opens the layers that DIDComm allows, outermost first: anoncrypt, then authcrypt, then a signature. */
export async function unpack(envelope: unknown, options: UnpackOptions): Promise<Opened> {
  if (!isEncrypted(envelope)) throw malformed('The message is not an encrypted DIDComm v2 envelope.');
  let layer = await decrypt(envelope, options);
  let inner = parseJson(layer.content);
  if (!layer.senderKey && isEncrypted(inner)) {
    layer = await decrypt(inner, options);
    inner = parseJson(layer.content);
  }
  if (isEncrypted(inner)) throw new DidcommError('too-deep', 'The envelope has more layers than DIDComm allows.');
  const { content, recipient, senderKey, dialect, fingerprint } = layer;
  const opened = isSigned(inner)
    ? await openSigned(inner, options)
    : { message: readMessage(inner), plaintext: content, signer: undefined };
  const { message, plaintext, signer } = opened;
  const sender = senderKey && senderOf(message, senderKey);
  return { message, plaintext, recipient, sender, signer, dialect, fingerprint };
}

/** Verifies a signed message. Its `from` must be the signer. */
export async function openSigned(envelope: JsonObject, { resolver }: Pick<UnpackOptions, 'resolver'>) {
  const jws = readJws(envelope);
  const named = await keyOf(jws.kid, 'authentication', resolver);
  const plaintext = verifyJws(jws, named.key);
  const message = readMessage(parseJson(plaintext));
  return { message, plaintext, signer: senderOf(message, named).did };
}

/** Tries only the first recipient key that is ours, so an envelope costs at most one key agreement of each kind. */
async function decrypt(envelope: JsonObject, { findSecret, resolver }: UnpackOptions): Promise<Layer> {
  const jwe = readJwe(envelope);
  for (const recipient of jwe.recipients) {
    const key = await findSecret(recipient.kid);
    if (!key) continue;
    const senderKey = jwe.senderKid === undefined ? undefined : await keyOf(jwe.senderKid, 'keyAgreement', resolver);
    const { content, fingerprint } = decryptJwe(jwe, recipient, key, senderKey?.key);
    return { content, fingerprint, senderKey, recipient: { kid: recipient.kid, key }, dialect: jwe.dialect };
  }
  throw undecryptable();
}

async function keyOf(kid: string, purpose: 'keyAgreement' | 'authentication', resolver: UnpackOptions['resolver']) {
  const named = findKey((await resolver.resolve(didOf(kid)))[purpose], kid);
  if (!named) throw unresolvable(`The sender's DID document has no such ${purpose} key.`);
  return named.kid === kid ? named : { kid, key: named.key };
}

function senderOf({ from }: Message, key: NamedKey): Sender {
  const did = canonicalDid(key.kid);
  if (from !== didOf(key.kid) && !(isDid(from) && canonicalDid(from) === did)) {
    throw new DidcommError('sender-mismatch', 'The "from" of the message is not the DID of the sender\'s key.');
  }
  return { did, from: didOf(from), key };
}
