import type { Redis } from 'ioredis';
import { connect, errorCode, gather, StoreError, within } from './connection.ts';
import { checkDurability, checkServer, infoField } from './fitness.ts';
import { Replication, type ReplicationOptions } from './replication.ts';
import type { Address, Target } from './target.ts';

export interface LinkOptions extends ReplicationOptions {
  target: Target;
  allowVolatile: boolean;
}

/** Bytes in use, and `maxmemory` or 0 where there is none. */
export interface Memory {
  used: number;
  limit: number;
  /** The size of the append-only log on disk. */
  log: number;
}

export type Command<T> = (redis: Redis) => Promise<T>;

/** The connections to one checked primary. A link is never repaired: when any part fails, all of it closes. */
export class Link {
  readonly address: Address;
  memory: Memory = { used: 0, limit: 0, log: 0 };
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
    this.#replication = waiting && new Replication(waiting, address, options);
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

  /**
   * Called every second. It queues behind all other commands, so it is their timeout too.
   * Resolves with the reason, if a write since the last check could not be proved safe.
   */
  async check(): Promise<StoreError | undefined> {
    try {
      await within(this.#commands, this.#inspect());
      return this.#replication?.takeFailure();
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
    this.memory = { used, limit, log: Number(infoField(info, 'aof_current_size') ?? 0) };
  }
}
