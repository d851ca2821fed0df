import type { Redis } from 'ioredis';
import { connect, errorCode, gather, PATIENCE_SECONDS, StoreError, within } from './connection.ts';
import { checkDurability, checkServer, infoField } from './fitness.ts';
import { Replication } from './replication.ts';
import type { Address, Target } from './target.ts';

export interface LinkOptions {
  target: Target;
  minReplicas: number;
  allowVolatile: boolean;
  /** Throws if this primary is being replaced, in which case a write to it proves nothing. */
  confirmPrimary(address: Address): Promise<void>;
}

/** Bytes in use, and `maxmemory` or 0 where there is none. */
export interface Memory {
  used: number;
  limit: number;
}

export type Command<T> = (redis: Redis) => Promise<T>;

/** The connections to one checked primary. A link is never repaired: when any part fails, all of it closes. */
export class Link {
  readonly address: Address;
  memory: Memory = { used: 0, limit: 0 };
  closed = false;
  readonly #options: LinkOptions;
  readonly #commands: Redis;
  readonly #connections: Redis[];
  readonly #replication: Replication | undefined;

  private constructor(address: Address, options: LinkOptions, commands: Redis, waiting: Redis | undefined) {
    this.address = address;
    this.#options = options;
    this.#commands = commands;
    this.#connections = waiting ? [commands, waiting] : [commands];
    this.#replication = waiting && new Replication(waiting, options.minReplicas, () => options.confirmPrimary(address));
    for (const redis of this.#connections) redis.once('end', () => this.close());
  }

  static async open(address: Address, options: LinkOptions): Promise<Link> {
    const commands = await connect(address, options.target);
    try {
      // WAIT blocks its connection, so reads and acknowledgements keep another.
      const waiting = options.minReplicas > 0 ? await connect(address, options.target) : undefined;
      const link = new Link(address, options, commands, waiting);
      await link.check();
      return link;
    } catch (error) {
      commands.disconnect();
      throw error;
    }
  }

  run<T>(command: Command<T>): Promise<T> {
    gather(this.#commands);
    return command(this.#commands);
  }

  /** Resolves only once the command's writes are on the replicas too. */
  runReplicated<T>(command: Command<T>): Promise<T> {
    return this.#replication ? this.#replication.run(command) : this.run(command);
  }

  /** Called every second. It queues behind all other commands, so it is their timeout too. */
  async check(): Promise<void> {
    try {
      await within(this.#commands, this.#inspect(), PATIENCE_SECONDS);
    } catch (error) {
      this.close();
      throw error instanceof StoreError
        ? error
        : new StoreError(`Redis at ${this.address} failed (${errorCode(error)})`);
    }
  }

  close(): void {
    if (this.closed) return;
    this.closed = true;
    for (const redis of this.#connections) redis.disconnect();
  }

  async #inspect(): Promise<void> {
    const info = await this.#commands.info();
    checkServer(info, this.address, this.#options.target.mode);
    if (!this.#options.allowVolatile) await checkDurability(this.#commands, this.address);
    const limit = Number(infoField(info, 'maxmemory'));
    const used = Number(infoField(info, 'used_memory')) - Number(infoField(info, 'mem_not_counted_for_evict') ?? 0);
    this.memory = { used, limit };
  }
}
