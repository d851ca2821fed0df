const WAIT_MS = 4;
/** The relay is busy if more requests than this arrive in each millisecond, counted over the period below. */
const BUSY_PER_MS = 0.5;
const PERIOD_MS = 100;
/** How many waits in a row may bring nothing, after a run of waits that brought much. */
const MAX_CREDIT = 8;
const PAUSE_MS = 250;

/**
 * Lets a busy relay start requests together. They then share a write to Redis, a script and a sync of its log.
 *
 * A few clients that each wait for their answer can keep a relay busy too, and holding their requests would only slow
 * them. Their requests all come early in a wait. So gathering pauses unless the second halves of the waits are busy.
 */
export class Gathering {
  #held: (() => void)[] = [];
  #heldSince = 0;
  #periodStart = 0;
  #arrivals = 0;
  #busyUntil = 0;
  #pausedUntil = 0;
  /** The requests that came in the second halves of the waits, less as many as a busy relay gets in that time. */
  #credit = 0;

  /** Calls `start` at once, or within WAIT_MS if the relay is busy. The calls keep their order. */
  admit(start: () => void): void {
    const now = performance.now();
    this.#count(now);
    if (this.#held.length > 0) {
      if (now - this.#heldSince >= WAIT_MS / 2) this.#credit++;
    } else if (now < this.#busyUntil && now >= this.#pausedUntil) {
      this.#heldSince = now;
      setTimeout(() => this.#release(), WAIT_MS);
    } else return void start();
    this.#held.push(start);
  }

  #count(now: number): void {
    if (now - this.#periodStart > PERIOD_MS) [this.#periodStart, this.#arrivals] = [now, 0];
    if (++this.#arrivals > BUSY_PER_MS * PERIOD_MS) this.#busyUntil = this.#periodStart + 2 * PERIOD_MS;
  }

  #release(): void {
    this.#credit = Math.min(MAX_CREDIT, this.#credit - (BUSY_PER_MS * WAIT_MS) / 2);
    if (this.#credit < 0) [this.#pausedUntil, this.#credit] = [performance.now() + PAUSE_MS, 0];
    for (const start of this.#held.splice(0)) start();
  }
}
