import type { HeldMessage } from '../api.ts';
import { AgentError, type Reporter } from '../errors.ts';
import { Lanes } from '../lanes.ts';
import type { Settings } from '../options.ts';
import { insist } from '../storage/insist.ts';
import { type Queue, reaches, type Size, type Ticket } from '../storage/queue.ts';
import type { Store } from '../storage/store.ts';
import type { Transaction } from '../storage/transaction.ts';
import { Bell, Latch } from '../timing.ts';
import { type Dispatcher, handledMessages, type Mail, type Outcome } from './dispatcher.ts';
import type { SetAside } from './set-aside.ts';

/** The waits before the second and third call of a handler that throws. */
const RETRY_DELAYS_MS = [100, 400];
/** The lane of mail that is on its way to being parked. */
const UNHANDLED = 'unhandled';

export type Parked = Mail & { reason: string };

export interface InboxParts {
  settings: Settings;
  store: Store;
  waiting: Queue<Mail>;
  parked: Queue<Parked>;
  setAside: SetAside;
  dispatcher: Dispatcher;
  reporter: Reporter;
}

/**
 * Stored mail on its way to the app. Invariant: a message leaves only by a write that follows its handler's return,
 * or that moves it elsewhere. If that write fails, the write is repeated, never the handler.
 */
export class Inbox {
  readonly shrunk = new Bell();
  readonly setAside: SetAside;
  readonly #parts: InboxParts;
  readonly #lanes: Lanes;
  readonly #stop = new Latch();
  /** Stored, but not yet passed to the acknowledger. */
  readonly #held = new Set<Ticket>();
  readonly #running = new Map<Ticket, Promise<unknown>>();
  #reportedClog = false;

  constructor(parts: InboxParts) {
    this.#parts = parts;
    this.setAside = parts.setAside;
    this.#lanes = new Lanes(
      (lane) => this.#next(lane),
      (ticket) => this.#track(ticket, this.#process(ticket)),
    );
  }

  /** How many more messages may be stored. */
  get room(): number {
    const { waiting, parked, settings } = this.#parts;
    const { count, bytes } = sum(waiting.size, parked.size);
    return bytes >= settings.maxInboxBytes ? 0 : settings.maxInboxMessages - count;
  }

  /** Whether parked mail has used up its half. */
  get isClogged(): boolean {
    const { waiting, parked, settings } = this.#parts;
    const share = { count: settings.maxInboxMessages / 2, bytes: settings.maxInboxBytes / 2 };
    return reaches(sum(parked.size, waiting.sizeOf(UNHANDLED)), share);
  }

  start(): void {
    void this.retry();
    for (const lane of this.#parts.waiting.lanes()) this.#lanes.wake(lane);
  }

  /** Returns false for mail that could only be parked when there is no room for that. */
  admit(transaction: Transaction, lane: string, mail: Mail): boolean {
    const canHandle = this.#parts.dispatcher.canHandle(mail);
    if (!canHandle && this.isClogged) {
      transaction.onCommit(() => this.reportClog());
      return false;
    }
    const ticket = this.#parts.waiting.add(transaction, canHandle ? lane : UNHANDLED, mail);
    transaction.onCommit(() => this.#held.add(ticket));
    return true;
  }

  release(): void {
    const tickets = [...this.#held];
    this.#held.clear();
    for (const { lane } of tickets) this.#lanes.wake(lane);
  }

  /** Says it once, until the app has made room. */
  reportClog(): void {
    if (this.#reportedClog || !this.isClogged) return;
    this.#reportedClog = true;
    const advice = 'Too much mail is parked, so more of it waits at the relay. Retry or discard some';
    this.#parts.reporter.report(new AgentError('inbox-full', advice));
  }

  async retry(): Promise<void> {
    const { parked } = this.#parts;
    for (const ticket of parked.tickets()) {
      if (this.#stop.released) return;
      if (parked.find(ticket.id) && !this.#running.has(ticket)) await this.#track(ticket, this.#retry(ticket));
    }
  }

  async listParked(): Promise<HeldMessage[]> {
    return (await this.#parts.parked.list(this.#parts.store)).map(([id, mail]) => ({
      id,
      connectionId: mail.kind === 'didcomm' ? undefined : mail.connection.id,
      reason: mail.reason,
      message: contentOf(mail),
    }));
  }

  async discard(id: string): Promise<void> {
    for (const queue of [this.#parts.parked, this.setAside.queue]) {
      const ticket = queue.find(id);
      if (ticket) await this.#parts.store.transact((transaction) => queue.remove(transaction, ticket));
    }
    this.#shrink();
  }

  /** Starts no further handler, and resolves when the running ones have ended and been recorded. */
  async stop(): Promise<void> {
    this.#stop.release();
    await Promise.all(this.#running.values());
  }

  #next(lane: string): Ticket | undefined {
    const ticket = this.#parts.waiting.head(lane);
    return this.#stop.released || (ticket && this.#held.has(ticket)) ? undefined : ticket;
  }

  async #track(ticket: Ticket, work: Promise<void>): Promise<void> {
    this.#running.set(ticket, work);
    await work;
    this.#running.delete(ticket);
    this.#shrink();
  }

  #shrink(): void {
    this.#reportedClog &&= this.isClogged;
    this.shrunk.ring();
  }

  async #process(ticket: Ticket): Promise<void> {
    const { waiting, parked, reporter } = this.#parts;
    const outcome = await this.#offer(waiting, ticket, RETRY_DELAYS_MS);
    if (!outcome) return;
    const { mail, error } = outcome;
    await this.#record(outcome, (transaction) => {
      if (!waiting.find(ticket.id)) return;
      waiting.remove(transaction, ticket);
      if (!error) return;
      // A stranger can name any DID, and must not be able to fill the inbox that way.
      const isUnreadable = error.code === 'undecryptable' || (error.code === 'unresolvable' && this.isClogged);
      if (isUnreadable) return this.setAside.add(transaction, contentOf(mail), error);
      parked.add(transaction, '', { ...mail, reason: error.message });
      transaction.onCommit(() => reporter.report(error));
    });
  }

  async #retry(ticket: Ticket): Promise<void> {
    const outcome = await this.#offer(this.#parts.parked, ticket, []);
    if (outcome?.error) this.#parts.reporter.remind(outcome.error);
    else if (outcome) await this.#record(outcome, (transaction) => this.#parts.parked.remove(transaction, ticket));
  }

  /** Undefined if the agent closed first, or the mail was discarded. */
  async #offer(queue: Queue<Mail>, ticket: Ticket, retryDelays: number[]): Promise<Outcome | undefined> {
    const { store, dispatcher } = this.#parts;
    const mail = await this.#insist(() => queue.read(store, ticket));
    return mail && dispatcher.dispatch(mail, retryDelays, this.#stop);
  }

  async #record({ fingerprint }: Outcome, change: (transaction: Transaction) => void): Promise<void> {
    await this.#insist(() =>
      this.#parts.store.transact(async (transaction) => {
        if (fingerprint) await handledMessages(transaction).add(fingerprint);
        change(transaction);
      }),
    );
  }

  #insist<T>(action: () => Promise<T>): Promise<T | undefined> {
    return insist(action, this.#stop, this.#parts.reporter);
  }
}

const sum = (a: Size, b: Size): Size => ({ count: a.count + b.count, bytes: a.bytes + b.bytes });

function contentOf(mail: Mail): unknown {
  if (mail.kind === 'established') return { type: 'connection', operation: 'cxnEstablished', messageContent: [] };
  return mail.kind === 'didcomm' ? mail.envelope : mail.payload;
}
