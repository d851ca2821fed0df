import type { AccountId } from '../store/names.ts';
import type { Outcome, QueueIndex, Survey } from '../store/operator/queue-index.ts';

/** Bounds what the operator's view costs, however much mail flows. */
export const ACCOUNTS_PER_SECOND = 200;
const MAX_ACCOUNTS = 50_000;

/**
 * The accounts that this process has dealt with, and what befell them, until that is written down in turn.
 * Invariant: whoever changes an account's entry in the index surveys it again later, so a stale write never stands.
 */
export class Activity {
  readonly #index: QueueIndex;
  readonly #pending = new Map<AccountId, Outcome[]>();

  constructor(index: QueueIndex) {
    this.#index = index;
  }

  note(account: AccountId, kind: string, count: number, at = Date.now()): void {
    const outcomes = this.#touch(account);
    const same = outcomes.find((outcome) => outcome.kind === kind);
    if (!same) outcomes.push({ at, kind, count });
    else [same.at, same.count] = [Math.max(at, same.at), same.count + count];
  }

  /** Writes down the accounts that have waited longest. */
  async flush(limit = ACCOUNTS_PER_SECOND): Promise<void> {
    const accounts: AccountId[] = [];
    for (const account of this.#pending.keys()) if (accounts.push(account) === limit) break;
    await this.refresh(accounts);
  }

  /** Writes these accounts down now, and returns their true figures. Any that fail wait for another turn. */
  async refresh(accounts: AccountId[]): Promise<Survey[]> {
    const results = await Promise.allSettled(accounts.map((account) => this.#survey(account)));
    const surveys = results.flatMap((result) => (result.status === 'fulfilled' ? [result.value] : []));
    const unsure = await this.#index.record(surveys).catch(() => accounts);
    for (const account of unsure) this.#touch(account);
    for (const result of results) if (result.status === 'rejected') throw result.reason;
    return surveys;
  }

  async #survey(account: AccountId): Promise<Survey> {
    const outcomes = this.#pending.get(account) ?? [];
    this.#pending.delete(account);
    try {
      return await this.#index.survey(account, outcomes);
    } catch (error) {
      this.#touch(account);
      for (const { kind, count, at } of outcomes) this.note(account, kind, count, at);
      throw error;
    }
  }

  /** Beyond the bound an account goes unnoted, and reconciling finds its queue. */
  #touch(account: AccountId): Outcome[] {
    let outcomes = this.#pending.get(account);
    if (!outcomes) {
      outcomes = [];
      if (this.#pending.size < MAX_ACCOUNTS) this.#pending.set(account, outcomes);
    }
    return outcomes;
  }
}
