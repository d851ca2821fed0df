import { randomBytes } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { type Emit, isOutage, type StoreState } from '../../core/events.ts';
import { Refusal } from '../../core/problems.ts';
import type { StorageGauge } from '../limits/storage-shares.ts';
import { AccountIndex, type AccountIndexOptions } from './account-index.ts';
import { Accounts } from './accounts.ts';
import { Capacity, type CapacityOptions, type FillLevel } from './capacity.ts';
import { Deletions } from './deletions.ts';
import { KeyStore } from './key-store.ts';
import { Meta } from './meta.ts';
import { Names } from './names.ts';
import { QueueWriter } from './queue-writer.ts';
import { Queues } from './queues.ts';
import { RedisClient } from './redis/client.ts';
import { StoreError } from './redis/connection.ts';
import { Primaries, type PrimariesOptions } from './redis/primaries.ts';
import { requireScriptCommands } from './redis/script-commands.ts';
import { Subscriptions } from './redis/subscriptions.ts';
import { redisKeys } from './redis-keys.ts';
import { Repair } from './repair.ts';
import { Routes } from './routes.ts';
import { storageGauge } from './usage.ts';
import { type WakeUpOptions, WakeUps } from './wake-ups.ts';

export interface StoreOptions extends PrimariesOptions, CapacityOptions, AccountIndexOptions {
  maxQueueMessages: number;
  maxQueueBytes: number;
  maxKeys: number;
  /** Undefined if no push provider is configured. */
  wakeUps?: WakeUpOptions | undefined;
  /** A pushed message is left to its live session for this long. */
  redeliverMs: number;
  /** Makes the relay's own secrets, for a Redis that has none yet. */
  createSecrets(): unknown;
  /** A fingerprint of the keys that this node would serve under, given those secrets. */
  identify(secrets: unknown): string;
  allowNewIdentity: boolean;
  emit: Emit;
  /** It is called with each reason why Redis cannot be used, at most once a minute. */
  warn(reason: string): void;
}

/** A check that times out takes four seconds, so a lasting fault is met again within this time. */
const FAULT_MS = 6000;

/** Passes each distinct reason on once a minute. */
class Warnings {
  /** The reasons that still hold. */
  readonly current = new LRUCache<string, true>({ max: 5, ttl: FAULT_MS });
  readonly #recent = new LRUCache<string, true>({ max: 100, ttl: 60_000 });
  readonly #warn: (reason: string) => void;

  constructor(warn: (reason: string) => void) {
    this.#warn = warn;
  }

  readonly add = (reason: string): void => {
    this.current.set(reason, true);
    if (this.#recent.has(reason)) return;
    this.#recent.set(reason, true);
    this.#warn(reason);
  };

  reset(): void {
    this.current.clear();
    this.#recent.clear();
  }
}

/** Everything that the relay keeps, and its one way to Redis. */
export class Store {
  readonly client: RedisClient;
  readonly subscriptions: Subscriptions;
  readonly names: Names;
  readonly accounts: Accounts;
  readonly accountIndex: AccountIndex;
  readonly deletions: Deletions;
  readonly routes: Routes;
  readonly writer: QueueWriter;
  readonly queues: Queues;
  readonly wakeUps: WakeUps;
  readonly keys: KeyStore;
  readonly gauge: StorageGauge;
  /** What `createSecrets` made when this Redis was first used. */
  readonly secrets: unknown;
  readonly #emit: Emit;
  readonly #primaries: Primaries;
  readonly #capacity: Capacity;
  readonly #meta: Meta;
  readonly #warnings: Warnings;
  #reported: StoreState = 'up';
  #verifying = false;

  private constructor(
    options: StoreOptions,
    primaries: Primaries,
    client: RedisClient,
    meta: Meta,
    warnings: Warnings,
  ) {
    const { namingKey, relay } = JSON.parse(meta.secrets);
    const { emit, maxQueueBytes: maxBytes } = options;
    const capacity = new Capacity(client, options);
    const repair = new Repair(client, emit);
    this.#emit = emit;
    this.#primaries = primaries;
    this.#capacity = capacity;
    this.#meta = meta;
    this.#warnings = warnings;
    // What the start has waited for is over.
    warnings.current.clear();
    this.client = client;
    this.secrets = relay;
    this.subscriptions = new Subscriptions(primaries);
    this.names = new Names(Buffer.from(namingKey, 'base64url'));
    this.accounts = new Accounts(client, capacity);
    this.routes = new Routes(client, capacity, this.names, options.maxKeys, maxBytes);
    this.accountIndex = new AccountIndex(client, capacity, options);
    this.wakeUps = new WakeUps(client, capacity, options.wakeUps);
    this.deletions = new Deletions(this, emit, options.disk !== undefined);
    const { routes, wakeUps } = this;
    const { windowSecret } = this.names;
    const limits = { maxMessages: options.maxQueueMessages, maxBytes };
    this.writer = new QueueWriter({ client, capacity, repair, routes, wakeUps, emit, windowSecret, ...limits });
    this.keys = new KeyStore(client);
    this.gauge = storageGauge(client, capacity);
    this.queues = new Queues(client, repair, options.redeliverMs, windowSecret);
    primaries.on('checked', (fault) => {
      this.#report(fault);
      capacity.reclaimDisk();
      this.#verifyInBackground();
    });
  }

  static async open(options: StoreOptions): Promise<Store> {
    const warnings = new Warnings(options.warn);
    const primaries = new Primaries(options);
    const client = new RedisClient(primaries, warnings.add);
    try {
      await primaries.open({ essentialKey: redisKeys.meta, warn: warnings.add });
      await requireScriptCommands(client, redisKeys.meta);
      const meta = await Meta.open(client, primaries.quorum, {
        allowNewIdentity: options.allowNewIdentity,
        identify: (secrets) => options.identify(JSON.parse(secrets).relay),
        createSecrets: () =>
          JSON.stringify({ namingKey: randomBytes(32).toString('base64url'), relay: options.createSecrets() }),
      });
      return new Store(options, primaries, client, meta, warnings);
    } catch (error) {
      primaries.close();
      throw error;
    }
  }

  get state(): StoreState {
    const { coverage } = this.#primaries;
    return coverage === 'all' ? this.fillLevel : coverage === 'some' ? 'partial' : 'down';
  }

  /** The fill level of the fullest primary. */
  get fillLevel(): FillLevel {
    const primaries = this.#primaries;
    const levels = primaries.addresses.map((address) => this.#capacity.given(primaries.link(address)?.memory));
    return (['full', 'nearly-full'] as const).find((level) => levels.includes(level)) ?? 'up';
  }

  /** Why Redis cannot be used, or has just refused a write, in the words of the log. */
  get faults(): string[] {
    return [...this.#warnings.current.keys()].sort();
  }

  /** Resolves once Redis holds this relay's keys and format. If it holds others, the store closes for good. */
  async verify(): Promise<void> {
    try {
      await this.#meta.verify();
    } catch (error) {
      if (!(error instanceof StoreError)) throw error;
      this.close();
      this.#report(error);
      // No check follows that would renew this reason.
      this.#warnings.current.set(error.message, true, { ttl: 0 });
      throw new Refusal('store-unavailable');
    }
  }

  close(): void {
    this.subscriptions.close();
    this.#primaries.close();
  }

  async #verifyInBackground(): Promise<void> {
    if (this.#verifying || !this.#primaries.link(this.#primaries.ownerOf(redisKeys.meta))) return;
    this.#verifying = true;
    // A failure has been reported where it arose, and the next check tries again.
    await Promise.allSettled([this.verify()]);
    this.#verifying = false;
  }

  #report(fault: Error | undefined): void {
    if (fault) this.#warnings.add(fault.message);
    const { state } = this;
    if (state === this.#reported) return;
    if (isOutage(this.#reported)) this.#warnings.reset();
    this.#reported = state;
    this.#emit({ type: 'store.changed', state });
  }
}
