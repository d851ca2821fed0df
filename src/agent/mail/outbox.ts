import type { HeldMessage } from '../api.ts';
import { AgentError, invitationUsed, type Reporter } from '../errors.ts';
import { Lanes } from '../lanes.ts';
import type { Settings } from '../options.ts';
import type { Address } from '../relay/address.ts';
import { describeReply, type HttpReply } from '../relay/http.ts';
import { insist } from '../storage/insist.ts';
import { type Queue, reaches, type Ticket } from '../storage/queue.ts';
import type { Store } from '../storage/store.ts';
import type { Transaction } from '../storage/transaction.ts';
import { type Bell, backoff, Latch, sleep } from '../timing.ts';
import type { Courier } from './courier.ts';

/** Sealed before it is stored, so every attempt sends the same bytes. */
export interface Letter {
  to: Address;
  contentType?: string;
  body: string;
  connectionId?: string;
  /** A closing notice always has room, and has done its job if the recipient is gone. */
  isNotice?: boolean;
  handshake?: { again: string; ownSendKey: string };
}

export interface OutboxParts {
  settings: Settings;
  store: Store;
  queue: Queue<Letter>;
  courier: Courier;
  reporter: Reporter;
  retryNow: Bell;
  stop: Latch;
  /** Undoes the connection that a refused handshake was for. */
  abandon(transaction: Transaction, sendKey: string): Promise<void>;
}

const FINAL_REFUSALS = { 400: 'refused', 413: 'too-large', 422: 'unknown-recipient' } as const;

/** Invariant: a letter leaves only when a relay has stored or refused it, and only a lane's oldest is in flight. */
export class Outbox {
  readonly #parts: OutboxParts;
  readonly #lanes: Lanes;
  readonly #callers = new Map<string, (error?: AgentError) => void>();
  readonly #inFlight = new Map<string, { cancel: Latch; reason?: string }>();

  constructor(parts: OutboxParts) {
    this.#parts = parts;
    const next = (lane: string) => (parts.stop.released ? undefined : parts.queue.head(lane));
    this.#lanes = new Lanes(next, (ticket) => this.#deliver(ticket));
    parts.stop.listen(() => {
      for (const { cancel } of this.#inFlight.values()) cancel.release();
      for (const settle of this.#callers.values()) settle(stillQueued());
    });
  }

  start(): void {
    for (const lane of this.#parts.queue.lanes()) this.#lanes.wake(lane);
  }

  /** `sent` settles with the letter's outcome. It is wrapped so that a transaction can return it without waiting. */
  add(transaction: Transaction, lane: string, letter: Letter): { sent: Promise<void> } {
    if (!letter.isNotice) this.#checkRoom(lane);
    const { id } = this.#parts.queue.add(transaction, lane, letter);
    const sent = new Promise<void>((resolve, reject) => {
      transaction.onCommit(() => {
        if (this.#parts.stop.released) return reject(stillQueued());
        this.#callers.set(id, (error) => (error ? reject(error) : resolve()));
        this.#lanes.wake(lane);
      });
    });
    // If the write is reported as failed but lands, nobody is left to wait for this.
    void Promise.allSettled([sent]);
    return { sent };
  }

  /** For a letter that nobody waits for. It is left out if its lane is not empty. */
  addIfIdle(transaction: Transaction, lane: string, letter: Letter): void {
    if (this.#parts.queue.head(lane)) return;
    this.#parts.queue.add(transaction, lane, letter);
    transaction.onCommit(() => this.#lanes.wake(lane));
  }

  async list(): Promise<HeldMessage[]> {
    const letters = await this.#parts.queue.list(this.#parts.store);
    return letters.map(([id, { connectionId, body }]) => {
      return { id, connectionId, reason: this.#inFlight.get(id)?.reason, message: JSON.parse(body) };
    });
  }

  async discard(id: string): Promise<void> {
    const ticket = this.#parts.queue.find(id);
    if (!ticket) return;
    await this.#remove(ticket, true);
    this.#inFlight.get(id)?.cancel.release();
    this.#settle(id, new AgentError('discarded', 'The message was discarded from the outbox'));
  }

  #checkRoom(lane: string): void {
    const { queue, settings } = this.#parts;
    const limit = { count: settings.maxOutboxMessages, bytes: settings.maxOutboxBytes };
    const share = { count: limit.count / 2, bytes: limit.bytes / 2 };
    if (reaches(queue.size, limit) || reaches(queue.sizeOf(lane), share)) {
      throw new AgentError('outbox-full', 'Too much mail is waiting to be sent. This message was not queued');
    }
  }

  async #deliver(ticket: Ticket): Promise<void> {
    const { store, queue, stop, reporter } = this.#parts;
    const flight = { cancel: new Latch() };
    this.#inFlight.set(ticket.id, flight);
    const letter = await insist(() => queue.read(store, ticket), stop, reporter);
    const refusal = letter && (await this.#post(letter, this.#callers.has(ticket.id), flight));
    this.#inFlight.delete(ticket.id);
    if (!letter || flight.cancel.released) return;
    // The caller's next step finds the removal queued, and a full disk cannot hide that the letter was sent.
    const removal = insist(() => this.#remove(ticket, refusal !== undefined), stop, reporter);
    if (refusal) await removal;
    const error = letter.isNotice ? undefined : refusal;
    if (!this.#settle(ticket.id, error) && error) reporter.report(error);
    await removal;
  }

  /** Returns the refusal, if the letter ends in one. */
  async #post(letter: Letter, isNew: boolean, flight: { cancel: Latch; reason?: string }) {
    const { courier, retryNow } = this.#parts;
    let { body } = letter;
    for (let failures = 0; !flight.cancel.released; failures++) {
      const reply = await courier.post(letter.to, { body, contentType: letter.contentType }, flight.cancel);
      if (reply instanceof AgentError) flight.reason = reply.message;
      else if (reply.status === 409 && letter.handshake && body !== letter.handshake.again) {
        // After an earlier attempt, the relay may be speaking of our own handshake. The inviter can tell.
        if (isNew && failures === 0) return invitationUsed();
        body = letter.handshake.again;
        continue;
      } else if (isStored(reply)) return undefined;
      else {
        flight.reason = `${letter.to.url} answered ${describeReply(reply)}`;
        const code = FINAL_REFUSALS[reply.status as keyof typeof FINAL_REFUSALS];
        if (code) return new AgentError(code, flight.reason);
        await sleep(reply.retryAfterMs, flight.cancel);
      }
      await sleep(backoff(failures), flight.cancel, retryNow.next);
    }
    return undefined;
  }

  #remove(ticket: Ticket, failed: boolean): Promise<void> {
    return this.#parts.store.transact(async (transaction) => {
      const handshake = failed && (await transaction.get<Letter>(ticket.id))?.handshake;
      if (handshake) await this.#parts.abandon(transaction, handshake.ownSendKey);
      this.#parts.queue.remove(transaction, ticket);
    });
  }

  /** Returns false if no caller is waiting, as after a restart. */
  #settle(id: string, error?: AgentError): boolean {
    this.#callers.get(id)?.(error);
    return this.#callers.delete(id);
  }
}

/** Apart from `agent-closed`, or an app could not tell when it would send the message twice. */
const stillQueued = () =>
  new AgentError(
    'still-queued',
    'The agent closed first. The message goes out at the next start: do not send it again',
  );

const isStored = ({ status }: HttpReply) => (status >= 200 && status < 300) || status === 409;
