import { AgentError, type Reporter } from '../errors.ts';
import { insist } from '../storage/insist.ts';
import type { Ticket } from '../storage/queue.ts';
import type { Store } from '../storage/store.ts';
import type { Transaction } from '../storage/transaction.ts';
import { atMost, type Latch } from '../timing.ts';
import type { Mail, Outcome } from './dispatcher.ts';

const MAX_DEATHS = 3;
/** How long a last run has the others wait. */
const ALONE_MS = 5000;

const keyOf = (ticket: Ticket) => `deaths/${ticket.id}`;

/**
 * Stops a message that ends the process from doing so at every start. Invariant: a watched run is counted on disk
 * before it begins, and the count is deleted once it has ended, so a count that a start finds is a count of deaths.
 */
export class DeathWatch {
  readonly #store: Store;
  readonly #stop: Latch;
  readonly #reporter: Reporter;
  #lastRun = Promise.resolve();

  constructor(store: Store, stop: Latch, reporter: Reporter) {
    this.#store = store;
    this.#stop = stop;
    this.#reporter = reporter;
  }

  /** Undefined if the agent closed first. After a success, the write that removes the message must `forget` it. */
  async watch(ticket: Ticket, mail: Mail, run: () => Promise<Outcome | undefined>): Promise<Outcome | undefined> {
    const deaths = (await this.#transact((transaction) => transaction.get<number>(keyOf(ticket)))) ?? 0;
    if (deaths >= MAX_DEATHS) return { mail, error: keptDying() };
    const counted = async () => {
      if (this.#stop.released) return undefined;
      await this.#transact((transaction) => transaction.put(keyOf(ticket), deaths + 1));
      const outcome = await run();
      if (!outcome || outcome.error) await this.#transact((transaction) => this.forget(transaction, ticket));
      return outcome;
    };
    return deaths === MAX_DEATHS - 1 ? this.#alone(counted) : counted();
  }

  /** No later start runs this message. */
  condemn(transaction: Transaction, ticket: Ticket): void {
    transaction.put(keyOf(ticket), MAX_DEATHS);
  }

  forget(transaction: Transaction, ticket: Ticket): void {
    transaction.delete(keyOf(ticket));
  }

  /** Last runs take turns, so that a handler that was merely running beside the deadly one is not blamed. */
  #alone<T>(run: () => Promise<T>): Promise<T> {
    const before = this.#lastRun;
    const running = before.then(run);
    this.#lastRun = before.then(() => atMost(ALONE_MS, running));
    return running;
  }

  #transact<T>(work: (transaction: Transaction) => T | Promise<T>): Promise<T | undefined> {
    return insist(() => this.#store.transact(work), this.#stop, this.#reporter);
  }
}

const keptDying = () =>
  new AgentError('handler-died', 'The process kept ending inside a handler, so its message is parked until retry()');
