import { type NamedKey, Resolver, readInvitation, webDidOf } from '../didcomm/index.ts';
import { causeOf, type Http } from './http.ts';

export interface Mediator {
  did: string;
  key: NamedKey;
  httpUrl: URL;
  /** The WebSocket endpoint that its DID names, or else the HTTP one as a socket. */
  socketUrl: URL;
  resolver: Resolver;
}

/** Takes the mediator's URL, its invitation as a link or as JSON, or its DID. */
export async function findMediator(address: string, http: Http): Promise<Mediator> {
  const text = address.trim();
  const url = text.startsWith('did:') || text.startsWith('{') ? undefined : urlOf(text);
  const resolver = new Resolver({ fetchWeb: (document) => fetchDocument(document, url, http) });
  const invited = text.startsWith('{') || url?.searchParams.has('_oob');
  const did = invited ? readInvitation(text).from : url ? await didAt(url, http) : text;
  const endpoints = (await resolver.resolve(did)).endpoints.flatMap(({ uri }) => URL.parse(uri) ?? []);
  const httpUrl = endpoints.find(({ protocol }) => /^https?:$/.test(protocol));
  if (!httpUrl) throw new Error("The mediator's DID names no HTTP endpoint");
  const socketUrl = endpoints.find(({ protocol }) => /^wss?:$/.test(protocol)) ?? withScheme(httpUrl, /^http/, 'ws');
  return { did, key: await agreementKey(did, resolver), httpUrl, socketUrl, resolver };
}

export async function agreementKey(did: string, resolver: Resolver): Promise<NamedKey> {
  const key = (await resolver.resolve(did)).keyAgreement.find((named) => named.key.curve === 'X25519');
  if (!key) throw new Error("The mediator's DID has no X25519 key");
  return key;
}

function urlOf(text: string): URL {
  const url = URL.parse(text.includes('://') ? text : `http://${text}`);
  if (!url) throw new Error(`"${text}" is not a URL, an invitation or a DID`);
  return withScheme(url, /^ws/, 'http');
}

function withScheme(url: URL, from: RegExp, to: string): URL {
  return new URL(url.href.replace(from, to));
}

async function didAt(url: URL, http: Http): Promise<string> {
  const base = url.origin + url.pathname.replace(/(\/(didcomm|invitation))?\/*$/, '');
  const get = (path: string) =>
    http.get(new URL(base + path)).catch((error) => {
      throw new Error(`${url.origin} cannot be reached: ${causeOf(error)}`);
    });
  const invitation = await get('/invitation');
  if (invitation.status === 200 && !invitation.body.trim().startsWith('<')) return readInvitation(invitation.body).from;
  const document = await get(base === url.origin ? '/.well-known/did.json' : '/did.json');
  if (document.status === 200) return webDidOf(base);
  throw new Error(`${base} has no /invitation and no did.json. Give the mediator's invitation or DID instead`);
}

/** did:web means HTTPS, except on the very host that the user named with plain HTTP. */
async function fetchDocument(document: URL, given: URL | undefined, http: Http): Promise<string> {
  const url = given?.host === document.host ? new URL(document.pathname, given) : document;
  const { status, body } = await http.get(url);
  if (status !== 200) throw new Error(`${url} answered ${status}`);
  return body;
}
