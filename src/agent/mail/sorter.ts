import { decodeJson } from '../../didcomm/encoding.ts';
import { isObject } from '../../didcomm/index.ts';
import { closingNotice } from '../connections/connections.ts';
import type { ConnectionRecord, Directory, InvitationRecord } from '../connections/directory.ts';
import { connectionIdOf, deriveKeys, openHandshake, type Party } from '../connections/handshake.ts';
import { type Envelope, envelopeSchema, openPayload, type Payload } from '../connections/payload.ts';
import { AgentError, hasCode, invitationUsed, type Reporter, undecryptable } from '../errors.ts';
import { SeenWindow } from '../storage/seen.ts';
import type { Transaction } from '../storage/transaction.ts';
import type { Inbox } from './inbox.ts';
import type { Delivered } from './intake.ts';
import type { Outbox } from './outbox.ts';

export interface SorterParts {
  directory: Directory;
  inbox: Inbox;
  outbox: Outbox;
  reporter: Reporter;
}

/** Decides where each delivered message is stored. */
export class Sorter {
  readonly #parts: SorterParts;

  constructor(parts: SorterParts) {
    this.#parts = parts;
  }

  /** Returns false if the message must stay at the relay. Only a failure of storage is thrown. */
  async sort(transaction: Transaction, { id, data }: Delivered): Promise<boolean> {
    const deliveries = new SeenWindow(transaction, 'delivery');
    try {
      const mail = data.json ?? decodeJson(data.base64 ?? '');
      if (!isObject(mail)) throw new Error('it is no envelope');
      if ('sendKey' in mail) return await this.#sortEnvelope(transaction, mail);
      if (await deliveries.has(id)) return true;
      return this.#parts.inbox.admit(transaction, { kind: 'didcomm', envelope: mail }) && (await deliveries.add(id));
    } catch (cause) {
      if (hasCode(cause, 'storage-failed', 'storage-full')) throw cause;
      const error = hasCode(cause, 'invitation-used', 'bad-message') ? cause : undecryptable(cause);
      if (await deliveries.add(id)) this.#parts.inbox.setAside.add(transaction, data.json ?? data.base64, error);
      return true;
    }
  }

  async #sortEnvelope(transaction: Transaction, mail: unknown): Promise<boolean> {
    const { directory } = this.#parts;
    const envelope = envelopeSchema.safeParse(mail).data;
    if (!envelope) throw new Error('it is no envelope');
    const connection = await directory.connectionAt(transaction, envelope.sendKey);
    const payload = connection && openPayload(envelope, connection.keys.receive);
    if (payload) return this.#sortPayload(transaction, connection, envelope, payload);
    const invited = await directory.invitationAt(transaction, envelope.sendKey);
    const peer = invited && openHandshake(envelope, invited.invitation);
    if (!peer)
      throw new Error(connection || invited ? 'it was altered, or is not from the peer' : 'its sendKey is unknown');
    if (!connection) this.#establish(transaction, invited, peer);
    else if (connection.peer.publicKey !== peer.publicKey) this.#turnAway(transaction, invited, peer);
    return true;
  }

  /** The messageId counts as seen only now that it is authentic, so a forgery cannot shut out the real message. */
  async #sortPayload(transaction: Transaction, record: ConnectionRecord, envelope: Envelope, payload: Payload) {
    const { inbox, directory, reporter } = this.#parts;
    const { sendKey, messageId } = envelope;
    const seen = new SeenWindow(transaction, sendKey);
    if (await seen.has(messageId)) return true;
    if (payload.operation === 'cxnEstablished') throw new AgentError('bad-message', 'The connection is established');
    const connection = { id: record.id, label: record.label };
    if (!inbox.admit(transaction, { kind: 'payload', connection, messageId, payload })) return false;
    if (payload.operation === 'cxnClosed' && record.closedAt === undefined) {
      await directory.close(transaction, record);
      const [detail] = payload.messageContent;
      if (isObject(detail) && detail.reason === 'invitation-used') {
        transaction.onCommit(() => reporter.report(invitationUsed()));
      }
    }
    return seen.add(messageId);
  }

  #establish(transaction: Transaction, { invitation, key, label }: InvitationRecord, peer: Party): void {
    const connection = { id: connectionIdOf(invitation), label };
    const keys = deriveKeys(invitation, key, peer);
    const record = { ...connection, sendKey: invitation.sendKey, peer, keys, openedAt: Date.now() };
    this.#parts.directory.save(transaction, record);
    this.#parts.inbox.admit(transaction, { kind: 'established', connection });
  }

  /** A second acceptor whom the relay let through is told, and its handshake is set aside. */
  #turnAway(transaction: Transaction, { invitation, key }: InvitationRecord, peer: Party): never {
    const notice = closingNotice({ peer, keys: deriveKeys(invitation, key, peer) }, [{ reason: 'invitation-used' }]);
    this.#parts.outbox.addIfIdle(transaction, `late.${connectionIdOf(invitation)}`, notice);
    throw invitationUsed();
  }
}
