import type { SecretJwk } from '../../didcomm/index.ts';
import type { Enrolment } from '../relay/enrolment.ts';
import { SeenWindow } from '../storage/seen.ts';
import type { Store } from '../storage/store.ts';
import type { Transaction } from '../storage/transaction.ts';
import type { Invitation, Keys, Party } from './handshake.ts';

/** Mail that a relay took before a connection closed can still be read while the connection is among these. */
const CLOSED_CONNECTIONS_KEPT = 1000;

export interface InvitationRecord {
  invitation: Invitation;
  key: SecretJwk;
  label?: string;
}

export interface ConnectionRecord {
  id: string;
  label?: string;
  /** Ours: where the peer sends. */
  sendKey: string;
  peer: Party;
  keys: Keys;
  openedAt: number;
  closedAt?: number;
}

/** The stored invitations and connections, each under this side's sendKey. */
export class Directory {
  readonly #enrolment: Enrolment;
  readonly #open = new Map<string, ConnectionRecord>();
  /** Oldest first. */
  readonly #closed = new Map<string, ConnectionRecord>();

  private constructor(enrolment: Enrolment) {
    this.#enrolment = enrolment;
  }

  static async load(store: Store, enrolment: Enrolment): Promise<Directory> {
    const directory = new Directory(enrolment);
    const records = await store.values<ConnectionRecord>('connection');
    records.sort((a, b) => (a.closedAt ?? a.openedAt) - (b.closedAt ?? b.openedAt));
    for (const record of records) directory.#remember(record);
    return directory;
  }

  open(): ConnectionRecord[] {
    return [...this.#open.values()];
  }

  findOpen(id: string): ConnectionRecord | undefined {
    return this.#open.get(id);
  }

  knows(id: string): boolean {
    return this.#open.has(id) || this.#closed.has(id);
  }

  connectionAt(transaction: Transaction, sendKey: string): Promise<ConnectionRecord | undefined> {
    return transaction.get(`connection/${sendKey}`);
  }

  invitationAt(transaction: Transaction, sendKey: string): Promise<InvitationRecord | undefined> {
    return transaction.get(`invitation/${sendKey}`);
  }

  invite(transaction: Transaction, record: InvitationRecord): void {
    transaction.put(`invitation/${record.invitation.sendKey}`, record);
  }

  save(transaction: Transaction, record: ConnectionRecord): void {
    transaction.put(`connection/${record.sendKey}`, record);
    transaction.onCommit(() => this.#remember(record));
  }

  async close(transaction: Transaction, record: ConnectionRecord): Promise<void> {
    this.save(transaction, { ...record, closedAt: Date.now() });
    this.#enrolment.retire(transaction, record.sendKey);
    const closed = [...this.#closed.values()];
    for (const old of closed.slice(0, 1 - CLOSED_CONNECTIONS_KEPT)) await this.erase(transaction, old.sendKey);
  }

  /** Deletes all that is stored under a sendKey. */
  async erase(transaction: Transaction, sendKey: string): Promise<void> {
    const id = (await this.connectionAt(transaction, sendKey))?.id ?? '';
    transaction.delete(`connection/${sendKey}`);
    transaction.delete(`invitation/${sendKey}`);
    await new SeenWindow(transaction, sendKey).clear();
    this.#enrolment.retire(transaction, sendKey);
    transaction.onCommit(() => this.#open.delete(id) || this.#closed.delete(id));
  }

  #remember(record: ConnectionRecord): void {
    this.#open.delete(record.id);
    (record.closedAt === undefined ? this.#open : this.#closed).set(record.id, record);
  }
}
