import { randomUUID } from 'node:crypto';
import { createPeer2, generateKey, type Message, type NamedSecret, pack, parseJson, unpack } from '../didcomm/index.ts';
import type { Mediator } from './discovery.ts';
import type { Http } from './http.ts';
import { expectKind, kindOf, MEDIATION } from './messages.ts';

const UPDATES_PER_REQUEST = 500;

/** A new did:peer:2 that talks to one mediator. Its keys live in memory only. */
export class Account {
  readonly did: string;
  readonly secret: NamedSecret;
  readonly mediator: Mediator;
  readonly #http: Http;
  #mediationVersion = '3.0';

  constructor(mediator: Mediator, http: Http) {
    const key = generateKey('X25519');
    this.did = createPeer2({ agreement: key.publicKey, signing: generateKey('Ed25519').publicKey, endpoints: [] });
    this.secret = { kid: `${this.did}#key-1`, key };
    this.mediator = mediator;
    this.#http = http;
  }

  /** An authcrypted request that asks for its reply on the same connection. */
  seal(type: string, body: object): { id: string; envelope: string } {
    const id = randomUUID();
    const { did, key } = this.mediator;
    const typ = 'application/didcomm-plain+json';
    const message = { id, typ, type, from: this.did, to: [did], return_route: 'all', body };
    return { id, envelope: pack(JSON.stringify(message), { to: [key], from: this.secret }) };
  }

  /** Opens a parsed envelope. Mediators spell the id of the account's one key in several ways, so it is not compared. */
  async open(envelope: unknown): Promise<Message> {
    return (await unpack(envelope, { findSecret: () => this.secret.key, resolver: this.mediator.resolver })).message;
  }

  /** One request over HTTP. An empty answer gives `undefined`; any status but 2xx throws. */
  async request(type: string, body: object): Promise<Message | undefined> {
    const answer = await this.#http.post(this.mediator.httpUrl, this.seal(type, body).envelope);
    if (answer.status >= 300) throw new Error(`The mediator answered ${type} with HTTP ${answer.status}`);
    return answer.body.startsWith('{') ? this.open(parseJson(answer.body)) : undefined;
  }

  /** Asks for mediation by version 3.0, or by 2.0 if that is not understood. Returns the DID to send forwards to. */
  async enrol(): Promise<string> {
    const ask = (version: string) => this.request(`${MEDIATION}/${version}/mediate-request`, {});
    const [newest] = await Promise.allSettled([ask('3.0')]);
    let reply = newest.status === 'fulfilled' ? newest.value : undefined;
    if (!reply || !kindOf(reply).startsWith('mediate-')) {
      const older = await ask('2.0').catch(() => undefined);
      if (older && kindOf(older).startsWith('mediate-')) [reply, this.#mediationVersion] = [older, '2.0'];
      else if (newest.status === 'rejected') throw newest.reason;
    }
    const [routingDid] = [expectKind(reply, 'mediate-grant').body.routing_did].flat();
    return typeof routingDid === 'string' ? routingDid : this.mediator.did;
  }

  /** Adds or removes recipient keys, and throws unless the mediator took every one. */
  async updateKeys(action: 'add' | 'remove', keys: string[]): Promise<void> {
    const kind = this.#mediationVersion === '3.0' ? 'recipient-update' : 'keylist-update';
    for (let at = 0; at < keys.length; at += UPDATES_PER_REQUEST) {
      const updates = keys.slice(at, at + UPDATES_PER_REQUEST).map((key) => ({ recipient_did: key, action }));
      const reply = await this.request(`${MEDIATION}/${this.#mediationVersion}/${kind}`, { updates });
      const updated = [expectKind(reply, `${kind}-response`).body.updated].flat() as (
        | { result?: string }
        | undefined
      )[];
      const failed = updated.find((update) => update?.result?.endsWith('error'));
      if (failed) throw new Error(`The mediator would not ${action} a recipient key: ${failed.result}`);
    }
  }
}
