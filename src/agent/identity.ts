import {
  createPeer2,
  didOf,
  exportSecretJwk,
  generateKey,
  importSecretJwk,
  type Message,
  type NamedKey,
  type NamedSecret,
  type Opened,
  pack,
  type Resolver,
  type SecretJwk,
  unpack,
} from '../didcomm/index.ts';

/** Written once. The DID names the mediator as it was then, and the relay answers to that name at any URL. */
export interface IdentityRecord {
  did: string;
  mediator: string;
  agreement: SecretJwk;
  signing: SecretJwk;
}

export function newIdentity(mediator: string): IdentityRecord {
  const agreement = generateKey('X25519');
  const signing = generateKey('Ed25519');
  const did = createPeer2({
    agreement: agreement.publicKey,
    signing: signing.publicKey,
    endpoints: [{ uri: mediator }],
  });
  return { did, mediator, agreement: exportSecretJwk(agreement), signing: exportSecretJwk(signing) };
}

/** The agent as a DIDComm party. */
export class Identity {
  readonly did: string;
  readonly #secret: NamedSecret;
  readonly #resolver: Resolver;

  constructor(record: IdentityRecord, resolver: Resolver) {
    this.did = record.did;
    this.#secret = { kid: `${record.did}#key-1`, key: importSecretJwk(record.agreement) };
    this.#resolver = resolver;
  }

  /** Authcrypts the message, with this agent as its `from`. */
  seal(message: Partial<Message>, to: NamedKey[]): string {
    const headers = { typ: 'application/didcomm-plain+json', created_time: Math.floor(Date.now() / 1000) };
    return pack(JSON.stringify({ ...headers, ...message, from: this.did }), { to, from: this.#secret });
  }

  open(envelope: unknown): Promise<Opened> {
    const findSecret = (kid: string) => (didOf(kid) === this.did ? this.#secret.key : undefined);
    return unpack(envelope, { findSecret, resolver: this.#resolver });
  }
}
