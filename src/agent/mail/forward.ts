import { didOf, findKey, isDid, type NamedKey, pack, parseJson, type Resolver } from '../../didcomm/index.ts';
import { readMessage } from '../../didcomm/message.ts';
import type { OutgoingMessage } from '../api.ts';
import { AgentError, asAgentError, messageOf } from '../errors.ts';
import type { Identity } from '../identity.ts';
import { digest, randomId } from '../ids.ts';
import type { Letter } from './outbox.ts';

const FORWARD = 'https://didcomm.org/routing/2.0/forward';
const MAX_MEDIATORS = 4;

interface Route {
  url: string;
  /** The DIDs or key ids of the mediators, the first to get the mail first. */
  mediators: string[];
}

/** Copies the message, so that the app may change its own afterwards. */
export function readOutgoing(message: OutgoingMessage): OutgoingMessage & { id: string } {
  try {
    const copy = parseJson(JSON.stringify({ ...message, id: message.id ?? randomId(), body: message.body ?? {} }));
    return readMessage(copy);
  } catch (error) {
    throw asAgentError(error, 'bad-message', 'The message cannot be sent');
  }
}

/** Encrypts a message, and wraps it in a forward for each mediator that the recipient's DID names. */
export async function addressMessage(to: string, message: OutgoingMessage, identity: Identity, resolver: Resolver) {
  try {
    const keys = onOneCurve(await keysOf(to, resolver));
    const { url, mediators } = await routeTo(didOf(to), resolver, MAX_MEDIATORS);
    const letter: Letter = { to: { url }, body: identity.seal({ ...message, to: [didOf(to)] }, keys) };
    let next = didOf(to);
    for (const mediator of mediators.toReversed()) {
      const [key] = await keysOf(mediator, resolver);
      if (!key) throw new Error('its mediator has no key for encryption');
      letter.body = pack(forward(didOf(mediator), next, letter.body), { to: [key] });
      letter.to.relayKey = digest(key.key.bytes);
      next = mediator;
    }
    return letter;
  } catch (error) {
    throw new AgentError('unresolvable', `Cannot send to this DID: ${messageOf(error)}`, error);
  }
}

function forward(mediator: string, next: string, envelope: string): string {
  const attachments = [{ id: randomId(), data: { json: JSON.parse(envelope) } }];
  const headers = { id: randomId(), typ: 'application/didcomm-plain+json', type: FORWARD, to: [mediator] };
  return JSON.stringify({ ...headers, body: { next }, attachments });
}

/** All of a DID's keys, or the one that a key id names. */
async function keysOf(didOrKid: string, resolver: Resolver): Promise<NamedKey[]> {
  const { keyAgreement } = await resolver.resolve(didOrKid);
  const named = didOrKid.includes('#') && findKey(keyAgreement, didOrKid);
  return named ? [named] : keyAgreement;
}

/** An envelope takes keys of one curve: X25519 if there are any, since that is the agent's own. */
function onOneCurve(keys: NamedKey[]): NamedKey[] {
  const chosen = keys.find(({ key }) => key.curve === 'X25519') ?? keys[0];
  if (!chosen) throw new Error('it has no key for encryption');
  return keys.filter(({ key }) => key.curve === chosen.key.curve);
}

/** An endpoint is an HTTP URL, or the DID of a mediator that has one. */
async function routeTo(did: string, resolver: Resolver, hopsLeft: number): Promise<Route> {
  const { endpoints } = await resolver.resolve(did);
  const usable = endpoints.filter(({ accept }) => accept.length === 0 || accept.includes('didcomm/v2'));
  const endpoint = usable.find(({ uri }) => isDid(uri) || (/^https?:/i.test(uri) && URL.canParse(uri)));
  if (!endpoint) throw new Error('it names no DIDComm v2 endpoint on HTTP, and no mediator');
  const { uri, routingKeys } = endpoint;
  const isDirect = !uri.startsWith('did:');
  const hops = routingKeys.length + (isDirect ? 0 : 1);
  if (hops > hopsLeft) throw new Error(`it names more than ${MAX_MEDIATORS} mediators`);
  if (isDirect) return { url: uri, mediators: routingKeys };
  const { url, mediators } = await routeTo(didOf(uri), resolver, hopsLeft - hops);
  const namesItself = routingKeys.some((kid) => didOf(kid) === didOf(uri));
  return { url, mediators: [...mediators, ...(namesItself ? [] : [uri]), ...routingKeys] };
}
