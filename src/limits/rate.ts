import { LRUCache } from 'lru-cache';

const MAX_SUBJECTS = 100_000;

/**
 * A token bucket for each subject, kept as the time at which it is full again. It holds one period's allowance and
 * may go into debt, so one large cost passes and is paid off afterwards. An undefined subject is never limited.
 */
export class Rate {
  readonly #fullAt = new LRUCache<string, number>({ maxSize: MAX_SUBJECTS, sizeCalculation: () => 1 });
  readonly #periodMs: number;
  readonly #msPerUnit: number;

  constructor(allowance: number, periodMs: number) {
    this.#periodMs = periodMs;
    this.#msPerUnit = periodMs / allowance;
  }

  exhausted(subject: string | undefined): boolean {
    if (subject === undefined) return false;
    return (this.#fullAt.get(subject) ?? 0) - performance.now() > this.#periodMs - this.#msPerUnit;
  }

  charge(subject: string | undefined, cost = 1): void {
    if (subject === undefined) return;
    this.#fullAt.set(subject, Math.max(this.#fullAt.get(subject) ?? 0, performance.now()) + cost * this.#msPerUnit);
  }

  /** Charges the cost unless the bucket is empty. */
  admits(subject: string | undefined, cost = 1): boolean {
    if (this.exhausted(subject)) return false;
    this.charge(subject, cost);
    return true;
  }
}
