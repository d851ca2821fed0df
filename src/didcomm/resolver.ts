import { LRUCache } from 'lru-cache';
import { canonicalDid, didOf, fragmentOf } from './did.ts';
import { type ResolvedDid, readDocument } from './document.ts';
import { decodeUtf8 } from './encoding.ts';
import { malformed, unresolvable, unsupported } from './errors.ts';
import { isObject, parseJson } from './json.ts';
import { canAgree, detached, type NamedKey } from './keys.ts';
import { agreementKeyOf, decodeMultibase, decodeMultikey, encodeMultikey } from './multikey.ts';
import { resolvePeer2 } from './peer2.ts';

export type { ResolvedDid };

export class Resolver {
  readonly #cache = new LRUCache<string, ResolvedDid>({
    maxSize: 100e6,
    sizeCalculation: (_, did) => 1500 + did.length,
  });
  readonly #fetchWeb: ((url: URL) => Promise<string>) | undefined;

  constructor(options: { fetchWeb?: (url: URL) => Promise<string> } = {}) {
    this.#fetchWeb = options.fetchWeb;
  }

  async resolve(didOrKid: string): Promise<ResolvedDid> {
    const did = didOf(didOrKid);
    const known = this.#cache.get(did);
    if (known) return known;
    const canonical = canonicalDid(did);
    if (did.startsWith('did:web:') && this.#fetchWeb) {
      const [host = '', ...path] = did.slice(8).split(':');
      const url = new URL(`https://${host.replace(/%3A/i, ':')}/${path.join('/') || '.well-known'}/did.json`);
      const document = parseJson(await this.#fetchWeb(url));
      if (!isObject(document) || document.id !== did) throw unresolvable('The document is for another DID.');
      const resolved = readDocument(did, document);
      this.#cache.set(did, resolved, { ttl: 300_000 });
      return resolved;
    }
    const resolved = resolveLocally(did);
    this.#cache.set(did, resolved);
    if (canonical !== did) this.#cache.set(canonical, resolvePeer4(canonical, did));
    return resolved;
  }
}

/** Finds the key that a key id names: by its fragment, or by the key's own multibase text, with or without its `z`. */
export function findKey(keys: NamedKey[], kid: string): NamedKey | undefined {
  const fragment = fragmentOf(kid);
  return (
    keys.find((named) => fragmentOf(named.kid) === fragment) ??
    keys.find(({ key }) => [fragment, `z${fragment}`].includes(encodeMultikey(key)))
  );
}

function resolveLocally(did: string): ResolvedDid {
  if (did.startsWith('did:peer:2')) return resolvePeer2(did);
  if (did.startsWith('did:peer:4')) return resolvePeer4(did, did);
  if (did.startsWith('did:peer:0')) return resolveKey(did, did.slice(10));
  if (did.startsWith('did:key:')) return resolveKey(did, did.slice(8));
  throw unsupported('DID method', /^did:(?:peer:.|[^:]*)/.exec(did)?.[0]);
}

function resolveKey(did: string, multikey: string): ResolvedDid {
  const key = detached(decodeMultikey(multikey));
  const agreement = agreementKeyOf(key);
  return {
    did,
    keyAgreement: canAgree(agreement.curve) ? [{ kid: `${did}#${encodeMultikey(agreement)}`, key: agreement }] : [],
    authentication: key.curve === 'X25519' ? [] : [{ kid: `${did}#${multikey}`, key }],
    endpoints: [],
  };
}

function resolvePeer4(did: string, longForm: string): ResolvedDid {
  const encoded = longForm.split(':')[3];
  if (!encoded) throw unresolvable('This did:peer:4 is not known here. Send its long form.');
  const bytes = decodeMultibase(encoded);
  if (bytes[0] !== 0x80 || bytes[1] !== 0x04) throw malformed('A did:peer:4 must hold a JSON document.');
  return readDocument(did, parseJson(decodeUtf8(bytes.subarray(2))));
}
