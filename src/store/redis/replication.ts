import type { Redis } from 'ioredis';
import { gather, StoreError, within } from './connection.ts';
import type { Address } from './target.ts';

const WAIT_MS = 2000;

export interface ReplicationOptions {
  minReplicas: number;
  /** Throws if this primary is being replaced. */
  confirmPrimary(address: Address): Promise<void>;
}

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
  readonly #address: Address;
  readonly #options: ReplicationOptions;
  #failure: StoreError | undefined;
  #next: Write[] = [];
  #busy = false;

  constructor(redis: Redis, address: Address, options: ReplicationOptions) {
    this.#redis = redis;
    this.#address = address;
    this.#options = options;
  }

  /** Why a batch has failed since the last call, for the operator. */
  takeFailure(): StoreError | undefined {
    const failure = this.#failure;
    this.#failure = undefined;
    return failure;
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
        if (error instanceof StoreError) this.#failure = error;
        for (const write of batch) write.reject(error);
      }
    }
    this.#busy = false;
  }

  async #prove(): Promise<void> {
    const { minReplicas, confirmPrimary } = this.#options;
    const replicas = await within(this.#redis, this.#redis.wait(minReplicas, WAIT_MS));
    if (replicas < minReplicas) {
      throw new StoreError(
        `${replicas} replicas of Redis at ${this.#address} keep up and RELAY_MIN_REPLICAS is ${minReplicas}, so new mail is refused`,
      );
    }
    await confirmPrimary(this.#address);
  }
}
