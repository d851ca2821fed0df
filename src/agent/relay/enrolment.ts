import type { Message } from '../../didcomm/index.ts';
import { AgentError, hasCode } from '../errors.ts';
import type { Store } from '../storage/store.ts';
import type { Transaction } from '../storage/transaction.ts';
import type { Latch } from '../timing.ts';
import { MEDIATION, type Mediator, withRetries } from './mediator.ts';

const UPDATES_PER_REQUEST = 1000;

export async function requestMediation(mediator: Mediator, token: string | undefined, stop: Latch): Promise<void> {
  const answer = await mediator.ask(`${MEDIATION}/mediate-request`, token === undefined ? {} : { token }, stop);
  if (answer.type === `${MEDIATION}/mediate-grant`) return;
  throw new AgentError('denied', `${mediator.url} denied enrolment: it may need an enrolmentToken, or be full`);
}

/**
 * Keeps the account at the relay in step with storage: `route/` lists the sendKeys that the relay should hold,
 * `retired/` those that it should drop, and `unenrolled` is set while the account has to be made again.
 */
export class Enrolment {
  readonly #store: Store;
  readonly #mediator: Mediator;
  readonly #token: string | undefined;
  readonly #stop: Latch;
  #enrolling: Promise<void> | undefined;
  #sweeping = Promise.resolve();

  constructor(store: Store, mediator: Mediator, token: string | undefined, stop: Latch) {
    this.#store = store;
    this.#mediator = mediator;
    this.#token = token;
    this.#stop = stop;
  }

  /** A request over HTTP that the app is waiting for. */
  ask(type: string, body: Message['body']): Promise<Message> {
    const ask = () => this.#mediator.ask(type, body, this.#stop);
    return withRetries(async () => {
      try {
        return await ask();
      } catch (error) {
        if (!hasCode(error, 'not-enrolled')) throw error;
        await this.enrolAgain();
        return ask();
      }
    }, this.#stop);
  }

  /** The relay holds the key before `work` is stored, so nobody is ever told of a key that would refuse mail. */
  async register<T>(sendKey: string, work: (transaction: Transaction) => T | Promise<T>): Promise<T> {
    const { body } = await this.ask(`${MEDIATION}/recipient-update`, updates('add', [sendKey]));
    const [{ result = 'nothing' } = {}] = body.updated as { result?: string }[];
    if (!['success', 'no_change'].includes(result)) {
      const code = result === 'client_error' ? 'too-many-connections' : 'refused';
      throw new AgentError(code, `The relay takes no further sendKey for this agent: it answered ${result}`);
    }
    try {
      return await this.#store.transact((transaction) => {
        transaction.put(`route/${sendKey}`, true);
        return work(transaction);
      });
    } catch (error) {
      await Promise.allSettled([this.#update('remove', [sendKey])]);
      throw error;
    }
  }

  retire(transaction: Transaction, sendKey: string): void {
    transaction.delete(`route/${sendKey}`);
    transaction.put(`retired/${sendKey}`, true);
    transaction.onCommit(() => this.sweep());
  }

  /** Tells the relay of retired keys. What fails stays in storage for the next sweep. */
  sweep(): Promise<void> {
    this.#sweeping = this.#sweeping.then(async () => {
      await Promise.allSettled([this.#dropRetired()]);
    });
    return this.#sweeping;
  }

  /** Finishes an enrolment that a failure or a crash cut short. */
  async repair(): Promise<void> {
    if (await this.#store.get('unenrolled')) await this.enrolAgain();
  }

  enrolAgain(): Promise<void> {
    this.#enrolling ??= this.#enrol().finally(() => {
      this.#enrolling = undefined;
    });
    return this.#enrolling;
  }

  async #enrol(): Promise<void> {
    await this.#store.transact((transaction) => transaction.put('unenrolled', true));
    await requestMediation(this.#mediator, this.#token, this.#stop);
    await this.#update('add', await this.#store.keys('route'));
    await this.#store.transact((transaction) => transaction.delete('unenrolled'));
  }

  async #dropRetired(): Promise<void> {
    const sendKeys = await this.#store.keys('retired');
    await this.#update('remove', sendKeys);
    await this.#store.transact((transaction) => {
      for (const sendKey of sendKeys) transaction.delete(`retired/${sendKey}`);
    });
  }

  async #update(action: 'add' | 'remove', sendKeys: string[]): Promise<void> {
    for (let start = 0; start < sendKeys.length; start += UPDATES_PER_REQUEST) {
      const page = updates(action, sendKeys.slice(start, start + UPDATES_PER_REQUEST));
      const { body } = await this.#mediator.ask(`${MEDIATION}/recipient-update`, page, this.#stop);
      if ((body.updated as { result: string }[]).some(({ result }) => result === 'server_error')) {
        throw new AgentError('refused', `The relay could not ${action} a sendKey`);
      }
    }
  }
}

const updates = (action: string, sendKeys: string[]) => ({
  updates: sendKeys.map((sendKey) => ({ recipient_did: sendKey, action })),
});
