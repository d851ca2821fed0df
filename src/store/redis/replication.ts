import type { Redis } from 'ioredis';
import { gather, within } from './connection.ts';

const WAIT_MS = 2000;

interface Write {
  send(): Promise<unknown>;
  resolve(reply: unknown): void;
  reject(error: unknown): void;
}

/**
 * Sends writes in batches with one WAIT behind each.
 * Invariant: a write resolves only after a WAIT that followed it on the same connection counted enough replicas.
 */
export class Replication {
  readonly #redis: Redis;
  readonly #replicas: number;
  readonly #confirmPrimary: () => Promise<void>;
  #next: Write[] = [];
  #busy = false;

  constructor(redis: Redis, replicas: number, confirmPrimary: () => Promise<void>) {
    this.#redis = redis;
    this.#replicas = replicas;
    this.#confirmPrimary = confirmPrimary;
  }

  /** The command must send all that it sends before it returns. */
  run<T>(command: (redis: Redis) => Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      this.#next.push({ send: () => command(this.#redis), resolve, reject });
      if (this.#busy) return;
      this.#busy = true;
      setImmediate(() => this.#drain());
    });
  }

  async #drain(): Promise<void> {
    while (this.#next.length > 0) {
      const batch = this.#next;
      this.#next = [];
      gather(this.#redis);
      const replies = batch.map((write) => write.send().catch(write.reject));
      try {
        await this.#prove();
        for (const [i, write] of batch.entries()) write.resolve(replies[i]);
      } catch (error) {
        for (const write of batch) write.reject(error);
      }
    }
    this.#busy = false;
  }

  async #prove(): Promise<void> {
    const replicas = await within(this.#redis, this.#redis.wait(this.#replicas, WAIT_MS));
    if (replicas < this.#replicas) throw new Error('NOREPLICAS');
    await this.#confirmPrimary();
  }
}
