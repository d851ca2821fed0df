import { fragmentOf } from './did.ts';
import { DidcommError, malformed } from './errors.ts';
import { isObject, type JsonObject, listOf } from './json.ts';
import {
  type Curve,
  canAgree,
  detached,
  exportPublicJwk,
  importPublicJwk,
  importRawKey,
  type NamedKey,
  type PublicKey,
} from './keys.ts';
import { agreementKeyOf, decodeBase58, decodeMultibase, decodeMultikey } from './multikey.ts';

export type Endpoint = { uri: string; routingKeys: string[]; accept: string[] };
export type ResolvedDid = { did: string; keyAgreement: NamedKey[]; authentication: NamedKey[]; endpoints: Endpoint[] };

/** For each purpose. Reading a key may cost a square root on its curve. */
export const MAX_KEYS = 32;

/** Verification method types whose key is bare bytes, so that only the type tells the curve. */
const CURVE_OF_TYPE: [string, Curve][] = [
  ['X25519', 'X25519'],
  ['Ed25519', 'Ed25519'],
  ['EcdsaSecp256k1', 'secp256k1'],
];

/** Takes from a DID document what DIDComm needs. */
export function readDocument(did: string, document: unknown): ResolvedDid {
  if (!isObject(document)) throw malformed('A DID document must be a JSON object.');
  return {
    did,
    keyAgreement: readKeys(did, document, 'keyAgreement').filter(({ key }) => canAgree(key.curve)),
    authentication: readKeys(did, document, 'authentication'),
    endpoints: listOf(document.service).flatMap(readService),
  };
}

/** Reads a service in full or in the abbreviations of did:peer:2, with its endpoint flat, nested or in an array. */
export function readService(service: unknown): Endpoint[] {
  if (!isObject(service)) return [];
  if (!listOf(service.type ?? service.t).some((type) => type === 'DIDCommMessaging' || type === 'dm')) return [];
  return listOf(service.serviceEndpoint ?? service.s).flatMap((endpoint) => {
    const fields = isObject(endpoint) ? { ...service, ...endpoint } : { ...service, uri: endpoint };
    const { uri, routingKeys, r, accept, a } = fields as JsonObject;
    return typeof uri === 'string' ? { uri, routingKeys: texts(routingKeys ?? r), accept: texts(accept ?? a) } : [];
  });
}

/** The did:web whose document is at this URL's `/.well-known/did.json`, or at `did.json` below its path. */
export function webDidOf(publicUrl: string): string {
  const { host, pathname } = new URL(publicUrl);
  const escaped = (char: string) => `%${char.charCodeAt(0).toString(16).toUpperCase()}`;
  const parts = [host, ...pathname.split('/').filter(Boolean)];
  return `did:web:${parts.map((part) => part.replace(/[^\w.%-]/g, escaped)).join(':')}`;
}

export function webDocument(subject: {
  did: string;
  agreement: NamedKey[];
  authentication: NamedKey[];
  endpoints: { uri: string }[];
}): object {
  const { did, agreement, authentication, endpoints } = subject;
  const idOf = ({ kid }: NamedKey) => `${did}#${fragmentOf(kid)}`;
  return {
    '@context': ['https://www.w3.org/ns/did/v1', 'https://w3id.org/security/suites/jws-2020/v1'],
    id: did,
    verificationMethod: [...agreement, ...authentication].map((named) => ({
      id: idOf(named),
      type: 'JsonWebKey2020',
      controller: did,
      publicKeyJwk: exportPublicJwk(named.key),
    })),
    keyAgreement: agreement.map(idOf),
    authentication: authentication.map(idOf),
    service: endpoints.map(({ uri }, index) => ({
      id: `${did}#didcomm-${index + 1}`,
      type: 'DIDCommMessaging',
      serviceEndpoint: { uri, accept: ['didcomm/v2'] },
    })),
  };
}

const texts = (value: unknown) => listOf(value).filter((item) => typeof item === 'string');

function readKeys(did: string, document: JsonObject, purpose: 'keyAgreement' | 'authentication'): NamedKey[] {
  const entries = listOf(document[purpose]);
  if (entries.length > MAX_KEYS) throw malformed(`A DID document has more than ${MAX_KEYS} keys for one purpose.`);
  const methods = listOf(document.verificationMethod).filter(isObject);
  return entries.flatMap((entry) => {
    const method = typeof entry === 'string' ? methods.find(({ id }) => sameId(did, id, entry)) : entry;
    if (!isObject(method) || typeof method.id !== 'string') return [];
    const key = readKeyIfKnown(method);
    if (!key) return [];
    const kid = `${did}#${fragmentOf(method.id)}`;
    return { kid, key: detached(purpose === 'keyAgreement' ? agreementKeyOf(key) : key) };
  });
}

function sameId(did: string, id: unknown, reference: string): boolean {
  const absolute = (text: string) => (text.startsWith('#') ? did + text : text);
  return typeof id === 'string' && absolute(id) === absolute(reference);
}

/** A key of a kind that we lack, such as RSA, must not spoil the keys beside it. */
function readKeyIfKnown(method: JsonObject): PublicKey | undefined {
  try {
    return readKey(method);
  } catch (error) {
    if (error instanceof DidcommError && error.code === 'unsupported') return undefined;
    throw error;
  }
}

function readKey({ type, publicKeyJwk, publicKeyMultibase, publicKeyBase58 }: JsonObject): PublicKey | undefined {
  if (publicKeyJwk) return importPublicJwk(publicKeyJwk);
  const curve = CURVE_OF_TYPE.find(([prefix]) => typeof type === 'string' && type.startsWith(prefix))?.[1];
  if (typeof publicKeyBase58 === 'string') return curve && importRawKey(curve, decodeBase58(publicKeyBase58));
  if (typeof publicKeyMultibase !== 'string') return undefined;
  const bytes = decodeMultibase(publicKeyMultibase);
  return curve && bytes.length === 32 ? importRawKey(curve, bytes) : decodeMultikey(publicKeyMultibase);
}
