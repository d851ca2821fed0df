import { hasCode } from '../errors.ts';
import { Bell, backoff, type Latch, sleep } from '../timing.ts';
import type { LiveSocket } from './live-socket.ts';
import { type Mediator, PICKUP, waitingIn } from './mediator.ts';

type Listener = (batch: { count: number; waiting: number }) => void;

/** Acknowledges stored mail until the relay confirms it: on the live socket, or else over HTTP. */
export class Acknowledger {
  readonly unconfirmed = new Set<string>();
  readonly #mediator: Mediator;
  readonly #stop: Latch;
  readonly #onConfirmed: Listener;
  readonly confirmed = new Bell();
  readonly #hurry = new Bell();
  #socket: LiveSocket | undefined;
  #running = false;

  constructor(mediator: Mediator, stop: Latch, onConfirmed: Listener) {
    this.#mediator = mediator;
    this.#stop = stop;
    this.#onConfirmed = onConfirmed;
  }

  add(ids: string[]): void {
    for (const id of ids) this.unconfirmed.add(id);
    if (!this.#running) void this.#run();
  }

  use(socket: LiveSocket): void {
    this.#socket = socket;
    this.hurry();
  }

  /** Cuts a wait between attempts short. */
  hurry(): void {
    this.#hurry.ring();
  }

  async #run(): Promise<void> {
    this.#running = true;
    for (let failures = 0; this.unconfirmed.size > 0 && !this.#stop.released; ) {
      const hurry = this.#hurry.next;
      if (await this.#send([...this.unconfirmed])) failures = 0;
      else await sleep(backoff(failures++), hurry, this.#stop);
    }
    this.#running = false;
  }

  /** The link meets the same failures and shows them, so here they only mean another attempt. */
  async #send(ids: string[]): Promise<boolean> {
    const request = [`${PICKUP}/messages-received`, { message_id_list: ids }] as const;
    const socket = this.#socket?.ended.released ? undefined : this.#socket;
    try {
      const status = await (socket ? socket.ask(...request) : this.#mediator.ask(...request, this.#stop));
      this.#onConfirmed({ count: ids.length, waiting: waitingIn(status) });
    } catch (error) {
      // With no account there is nothing left to delete.
      if (!hasCode(error, 'not-enrolled')) return false;
    }
    for (const id of ids) this.unconfirmed.delete(id);
    this.confirmed.ring();
    return true;
  }
}
