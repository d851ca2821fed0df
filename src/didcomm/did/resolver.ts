import { LRUCache } from '#lru-cache';
import { canonicalDid, didOf } from './did.ts';
import type { ResolvedDid } from './document.ts';
import { resolveInline, resolvePeer4 } from './inline.ts';
import { type FetchWeb, resolveWeb } from './web.ts';

/** Enough for 50,000 DIDs that each hold two keys and their mediator's DID. */
const CACHE_BYTES = 192 * 1024 * 1024;
const WEB_LIFETIME_MS = 5 * 60_000;

export interface ResolverOptions {
  fetchWeb?: FetchWeb;
  maxCacheBytes?: number;
  /** Looks up the long form of a did:peer:4 that only another process, or an earlier run, has seen. */
  recallLongForm?: (shortForm: string) => Promise<string | undefined>;
}

/** Resolves did:peer:0, 2 and 4 and did:key, and did:web when it is given a way to fetch. */
export class Resolver {
  readonly #cache: LRUCache<string, ResolvedDid>;
  readonly #fetching = new Map<string, Promise<ResolvedDid>>();
  readonly #options: ResolverOptions;

  constructor(options: ResolverOptions = {}) {
    this.#options = options;
    const maxSize = Math.min(CACHE_BYTES, options.maxCacheBytes ?? CACHE_BYTES);
    this.#cache = new LRUCache({ maxSize, sizeCalculation: estimateBytes });
  }

  async resolve(didOrKid: string): Promise<ResolvedDid> {
    const written = didOf(didOrKid);
    return this.resolveLocally(written) ?? this.#fetching.get(written) ?? this.#lookUp(detached(written));
  }

  /** Returns nothing if the DID has to be fetched, or its long form looked up. */
  resolveLocally(written: string): ResolvedDid | undefined {
    const cached = this.#cache.get(written);
    if (cached) return cached;
    const canonical = canonicalDid(written);
    const did = detached(written);
    if (did.startsWith('did:web:') && this.#options.fetchWeb) return undefined;
    if (did.startsWith('did:peer:4') && did === canonical) return undefined;
    const resolved = this.#keep(resolveInline(did));
    if (canonical !== did) this.#keep(resolvePeer4(canonical, did));
    return resolved;
  }

  /** Whether `resolve` would start a fetch for a DID that cannot be resolved locally. */
  wouldFetch(did: string): boolean {
    return did.startsWith('did:web:') && !this.#fetching.has(did);
  }

  #lookUp(did: string): Promise<ResolvedDid> {
    const { fetchWeb } = this.#options;
    return did.startsWith('did:web:') && fetchWeb ? this.#fetch(did, fetchWeb) : this.#recall(did);
  }

  async #recall(shortForm: string): Promise<ResolvedDid> {
    const longForm = await this.#options.recallLongForm?.(shortForm);
    const matches = longForm && canonicalDid(longForm) === shortForm;
    return this.#keep(resolvePeer4(shortForm, matches ? longForm : shortForm));
  }

  #fetch(did: string, fetchWeb: FetchWeb): Promise<ResolvedDid> {
    const fetching = resolveWeb(did, fetchWeb)
      .then((resolved) => this.#keep(resolved, WEB_LIFETIME_MS))
      .finally(() => this.#fetching.delete(did));
    this.#fetching.set(did, fetching);
    return fetching;
  }

  /** The lists are copied, because one that was built item by item has room for sixteen more. */
  #keep({ did, keyAgreement, authentication, endpoints }: ResolvedDid, ttl = 0): ResolvedDid {
    const resolved = {
      did,
      keyAgreement: keyAgreement.slice(),
      authentication: authentication.slice(),
      endpoints: endpoints.slice(),
    };
    this.#cache.set(did, resolved, { ttl });
    return resolved;
  }
}

/** Copies a string, because a substring would keep alive the whole text that it was cut from. */
const detached = (text: string): string => JSON.parse(JSON.stringify(text));

function estimateBytes({ did, keyAgreement, authentication, endpoints }: ResolvedDid): number {
  const keys = [...keyAgreement, ...authentication];
  const texts = [
    did,
    ...keys.map(({ kid }) => kid),
    ...endpoints.flatMap(({ uri, routingKeys, accept }) => [uri, ...routingKeys, ...accept]),
  ];
  return texts.reduce((sum, text) => sum + 32 + text.length, 300 + 400 * keys.length + 200 * endpoints.length);
}
