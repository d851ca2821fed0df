import { hash } from 'node:crypto';
import {
  createPeer2,
  didOf,
  findKey,
  fragmentOf,
  type NamedKey,
  type Resolver,
  type SecretKey,
  sameKey,
  webDidOf,
  webDocument,
} from '../didcomm/index.ts';
import { encodeMultikey } from '../didcomm/multikey.ts';

export interface RelayKeys {
  agreement: SecretKey;
  signing: SecretKey;
  /** Key agreement on other curves, which only the did:web document offers. */
  others: SecretKey[];
}

/**
 * The relay's DIDs. It knows itself by its keys, not by a DID's text: the DIDs change with the public URL, and agents
 * that enrolled under an old one keep working.
 */
export class Identity {
  readonly did: string;
  readonly webDid: string;
  readonly webDocument: object;
  readonly #agreement: SecretKey;
  readonly #kid: string;
  readonly #multikey: string;
  readonly #webKeys: Map<string, SecretKey>;
  readonly #resolver: Resolver;

  constructor({ agreement, signing, others }: RelayKeys, publicUrl: string, endpoint: string, resolver: Resolver) {
    const endpoints = [{ uri: endpoint }, { uri: endpoint.replace(/^http/, 'ws') }];
    const named = (key: SecretKey): NamedKey => ({ kid: `#${webFragment(key)}`, key: key.publicKey });
    this.did = createPeer2({ agreement: agreement.publicKey, signing: signing.publicKey, endpoints });
    this.webDid = webDidOf(publicUrl);
    this.webDocument = webDocument({
      did: this.webDid,
      agreement: [agreement, ...others].map(named),
      authentication: [named(signing)],
      endpoints,
    });
    this.#agreement = agreement;
    this.#kid = `${this.did}#key-1`;
    this.#multikey = encodeMultikey(agreement.publicKey);
    this.#webKeys = new Map([agreement, ...others].map((key) => [webFragment(key), key]));
    this.#resolver = resolver;
  }

  owns(did: string): boolean {
    return did === this.webDid || (did.includes(this.#multikey) && /^did:(?:peer|key):/.test(did));
  }

  readonly findSecret = (kid: string): SecretKey | undefined | Promise<SecretKey | undefined> => {
    if (kid === this.#kid) return this.#agreement;
    if (kid.startsWith('did:web:')) return this.#webKeys.get(fragmentOf(kid));
    return this.owns(didOf(kid)) ? this.#findInDid(kid) : undefined;
  };

  async #findInDid(kid: string): Promise<SecretKey | undefined> {
    const named = findKey((await this.#resolver.resolve(kid)).keyAgreement, kid);
    return named && sameKey(named.key, this.#agreement.publicKey) ? this.#agreement : undefined;
  }
}

/** Made from the key, so that it is known under any host name without fetching a document. */
const webFragment = (key: SecretKey) => `key-${hash('sha256', key.publicKey.bytes).slice(0, 16)}`;
