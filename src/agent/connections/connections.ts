import type { Connection } from '../api.ts';
import { AgentError, hasCode, invitationUsed } from '../errors.ts';
import type { Letter, Outbox } from '../mail/outbox.ts';
import type { Enrolment } from '../relay/enrolment.ts';
import type { Mediator } from '../relay/mediator.ts';
import type { Store } from '../storage/store.ts';
import type { ConnectionRecord, Directory, InvitationRecord } from './directory.ts';
import {
  connectionIdOf,
  deriveKeys,
  type Invitation,
  type Keys,
  newInvitation,
  newParty,
  type Party,
  readInvitation,
  sealHandshake,
  writeInvitation,
} from './handshake.ts';
import { type Payload, sealPayload } from './payload.ts';

export type ConnectionName = Pick<ConnectionRecord, 'id' | 'label'>;

export interface ConnectionsParts {
  store: Store;
  directory: Directory;
  enrolment: Enrolment;
  mediator: Mediator;
  outbox: Outbox;
}

/** What the app does with invitations and connections. */
export class Connections {
  readonly #parts: ConnectionsParts;
  readonly #handles = new WeakMap<ConnectionRecord, Connection>();

  constructor(parts: ConnectionsParts) {
    this.#parts = parts;
  }

  async invite(label?: string): Promise<string> {
    const { mediator, enrolment, directory } = this.#parts;
    const { party, key } = newParty(mediator);
    const invitation = newInvitation(party);
    await enrolment.register(party.sendKey, (transaction) => directory.invite(transaction, { invitation, key, label }));
    return writeInvitation(invitation);
  }

  async invitations(): Promise<string[]> {
    const records = await this.#parts.store.values<InvitationRecord>('invitation');
    const invitations = records.map(({ invitation }) => invitation);
    return invitations.filter((invitation) => !this.#isUsed(invitation)).map(writeInvitation);
  }

  async revoke(text: string): Promise<void> {
    const { store, directory, enrolment } = this.#parts;
    const invitation = readInvitation(text);
    await store.transact(async (transaction) => {
      if (this.#isUsed(invitation)) throw invitationUsed();
      if (await directory.invitationAt(transaction, invitation.sendKey)) {
        await directory.erase(transaction, invitation.sendKey);
      }
    });
    await enrolment.sweep();
  }

  async accept(text: string, label?: string): Promise<Connection> {
    const { mediator, enrolment, directory, outbox } = this.#parts;
    const invitation = readInvitation(text);
    const { secret: _, ...peer } = invitation;
    const { party, key } = newParty(mediator);
    const keys = orBadInvitation(() => deriveKeys(invitation, key, peer));
    const record = { id: connectionIdOf(invitation), label, sendKey: party.sendKey, peer, keys, openedAt: Date.now() };
    const { first, again } = sealHandshake(invitation, party);
    const { sent } = await enrolment.register(party.sendKey, async (transaction) => {
      if (this.#isUsed(invitation)) throw invitationUsed();
      if (await directory.invitationAt(transaction, peer.sendKey)) {
        throw new AgentError('bad-invitation', 'An agent cannot accept its own invitation');
      }
      directory.save(transaction, record);
      const handshake = { again, ownSendKey: party.sendKey };
      return outbox.add(transaction, record.id, { ...letterTo(peer, first), connectionId: record.id, handshake });
    });
    await sent.catch((error) => {
      if (!hasCode(error, 'unknown-recipient')) throw error;
      throw new AgentError('bad-invitation', 'The invitation was revoked, or its connection has been closed', error);
    });
    return this.handle(record);
  }

  list(): Connection[] {
    return this.#parts.directory.open().map((record) => this.handle(record));
  }

  /** An open connection is always the same object. */
  handle({ id, label }: ConnectionName): Connection {
    const { directory } = this.#parts;
    const record = directory.findOpen(id);
    const handle: Connection = (record && this.#handles.get(record)) ?? {
      id,
      label,
      get state() {
        return directory.findOpen(id) ? 'open' : 'closed';
      },
      send: (type, operation, messageContent) => this.#send(id, { type, operation, messageContent }),
      close: () => this.#close(id, []),
    };
    if (record) this.#handles.set(record, handle);
    return handle;
  }

  async #send(id: string, payload: Payload): Promise<void> {
    const { store, outbox } = this.#parts;
    if (payload.type === 'connection' && payload.operation === 'cxnClosed')
      return this.#close(id, payload.messageContent);
    if (payload.operation === 'cxnEstablished') throw new AgentError('bad-message', 'Only accept sends cxnEstablished');
    const letter = seal(this.#requireOpen(id), payload);
    const { sent } = await store.transact((transaction) => {
      this.#requireOpen(id);
      return outbox.add(transaction, id, { ...letter, connectionId: id });
    });
    return sent;
  }

  async #close(id: string, messageContent: unknown[]): Promise<void> {
    const { store, directory, outbox, enrolment } = this.#parts;
    const notice = await store.transact(async (transaction) => {
      const record = directory.findOpen(id);
      if (!record) return undefined;
      await directory.close(transaction, record);
      return outbox.add(transaction, id, { ...closingNotice(record, messageContent), connectionId: id });
    });
    await Promise.all([notice?.sent, enrolment.sweep()]);
  }

  #requireOpen(id: string): ConnectionRecord {
    const record = this.#parts.directory.findOpen(id);
    if (!record) throw new AgentError('connection-closed', 'The connection is closed');
    return record;
  }

  #isUsed(invitation: Invitation): boolean {
    return this.#parts.directory.knows(connectionIdOf(invitation));
  }
}

type Line = { peer: Party; keys: Keys };

const letterTo = ({ relay, relayKey }: Party, body: string): Letter => ({
  to: { url: `${relay}/didcomm`, relayKey },
  contentType: 'application/json',
  body,
});

const seal = ({ peer, keys }: Line, payload: Payload) => letterTo(peer, sealPayload(payload, keys.send, peer.sendKey));

export function closingNotice(line: Line, messageContent: unknown[]): Letter {
  return { ...seal(line, { type: 'connection', operation: 'cxnClosed', messageContent }), isNotice: true };
}

function orBadInvitation(derive: () => Keys): Keys {
  try {
    return derive();
  } catch (error) {
    throw new AgentError('bad-invitation', "The invitation's public key is not valid", error);
  }
}
