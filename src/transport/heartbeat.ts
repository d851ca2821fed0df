import { randomInt } from 'node:crypto';

const MAX_UNANSWERED = 256;

/** Tells a living peer from a dead one. Only data, or a pong that echoes one of our pings, counts as a sign of life. */
export class Heartbeat {
  readonly #intervalMs: number;
  #unanswered: string[] = [];
  #heardAt = performance.now();
  #pingAt: number;

  constructor(intervalMs: number) {
    this.#intervalMs = intervalMs;
    // Sockets that connected together are pinged apart.
    this.#pingAt = this.#heardAt + intervalMs * Math.random();
  }

  heard(): void {
    this.#heardAt = performance.now();
  }

  /** The value for a new ping. */
  challenge(): string {
    const value = randomInt(2 ** 47).toString(36);
    // The oldest are the next to be answered, so those are kept.
    if (this.#unanswered.length < MAX_UNANSWERED) this.#unanswered.push(value);
    return value;
  }

  answered(value: string): void {
    const at = this.#unanswered.indexOf(value);
    if (at === -1) return;
    this.#unanswered = this.#unanswered.slice(at + 1);
    this.heard();
  }

  check(now: number): 'dead' | 'ping' | 'fine' {
    if (now - this.#heardAt > 2 * this.#intervalMs) return 'dead';
    if (now < this.#pingAt) return 'fine';
    this.#pingAt = now + this.#intervalMs;
    return 'ping';
  }
}
