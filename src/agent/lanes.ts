import type { Ticket } from './storage/queue.ts';

/** Works through lanes side by side, and through each lane one ticket at a time. */
export class Lanes {
  readonly #next: (lane: string) => Ticket | undefined;
  readonly #work: (ticket: Ticket) => Promise<void>;
  readonly #busy = new Set<string>();

  /** `work` must not reject, and must leave `next` with another answer. */
  constructor(next: (lane: string) => Ticket | undefined, work: (ticket: Ticket) => Promise<void>) {
    this.#next = next;
    this.#work = work;
  }

  wake(lane: string): void {
    if (!this.#busy.has(lane)) void this.#run(lane);
  }

  async #run(lane: string): Promise<void> {
    this.#busy.add(lane);
    for (let ticket = this.#next(lane); ticket; ticket = this.#next(lane)) await this.#work(ticket);
    this.#busy.delete(lane);
  }
}

/** Runs the steps of one lane one at a time, in the order of the calls. */
export class Turns {
  readonly #last = new Map<string, Promise<unknown>>();

  take<T>(lane: string, step: () => Promise<T>): Promise<T> {
    const turn = Promise.allSettled([this.#last.get(lane)]).then(step);
    this.#last.set(lane, turn);
    return turn.finally(() => this.#last.get(lane) === turn && this.#last.delete(lane));
  }
}
