import { hash } from 'node:crypto';
import { createPeer2, fragmentOf, type NamedKey, type SecretKey, webDidOf, webDocument } from '../didcomm/index.ts';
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
  /** How each did:peer:2 of ours starts, and the names that wallets give its agreement key. */
  readonly #didStart: string;
  readonly #fragments: string[];
  readonly #webKeys: Map<string, SecretKey>;

  constructor({ agreement, signing, others }: RelayKeys, publicUrl: string, endpoint: string) {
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
    const multikey = encodeMultikey(agreement.publicKey);
    this.#didStart = `did:peer:2.E${multikey}.`;
    this.#fragments = ['key-1', multikey, multikey.slice(1)];
    this.#webKeys = new Map([agreement, ...others].map((key) => [webFragment(key), key]));
  }

  owns(did: string): boolean {
    return did === this.webDid || did.startsWith(this.#didStart);
  }

  /** Resolves nothing, since a stranger chooses the key ids and an envelope has many. */
  readonly findSecret = (kid: string): SecretKey | undefined => {
    if (kid === this.#kid) return this.#agreement;
    if (kid.startsWith('did:web:')) return this.#webKeys.get(fragmentOf(kid));
    return kid.startsWith(this.#didStart) && this.#fragments.includes(fragmentOf(kid)) ? this.#agreement : undefined;
  };
}

/** Made from the key, so that it is known under any host name without fetching a document. */
const webFragment = (key: SecretKey) => `key-${hash('sha256', key.publicKey.bytes).slice(0, 16)}`;
