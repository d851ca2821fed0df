import { randomBytes } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import type { Emit, StoreState } from '../operator/events.ts';
import { Accounts } from './accounts.ts';
import { Intake } from './intake.ts';
import { agreeOnSecrets } from './meta.ts';
import { Names } from './names.ts';
import { Queues } from './queues.ts';
import { Client } from './redis/client.ts';
import { StoreError } from './redis/connection.ts';
import { Primaries, type PrimariesOptions } from './redis/primaries.ts';
import { Subscriptions } from './redis/subscriptions.ts';
import { Room, type RoomOptions } from './room.ts';
import { Routes } from './routes.ts';

export interface StoreOptions extends PrimariesOptions, RoomOptions {
  maxQueueMessages: number;
  maxQueueBytes: number;
  maxKeys: number;
  /** Makes the relay's own secrets, for a Redis that has none yet. */
  createSecrets(): unknown;
  emit: Emit;
  /** Told, once a minute, each reason why Redis cannot be used. */
  warn(reason: string): void;
}

/** Everything that the relay keeps, and its one way to Redis. */
export class Store {
  readonly client: Client;
  readonly subscriptions: Subscriptions;
  readonly names: Names;
  readonly accounts: Accounts;
  readonly routes: Routes;
  readonly intake: Intake;
  readonly queues: Queues;
  /** What `createSecrets` made when this Redis was first used. */
  readonly secrets: unknown;
  readonly #options: StoreOptions;
  readonly #primaries: Primaries;
  readonly #room: Room;
  #reported: StoreState = 'up';
  readonly #warned = new LRUCache<string, true>({ max: 100, ttl: 60_000 });
  #secretsUnsure = false;

  private constructor(options: StoreOptions, primaries: Primaries, client: Client, stored: string) {
    const { namingKey, relay } = JSON.parse(stored);
    const { emit, maxQueueMessages: maxMessages, maxQueueBytes: maxBytes } = options;
    const room = new Room(client, options);
    this.#options = options;
    this.#primaries = primaries;
    this.#room = room;
    this.client = client;
    this.secrets = relay;
    this.subscriptions = new Subscriptions(primaries);
    this.names = new Names(Buffer.from(namingKey, 'base64url'));
    this.accounts = new Accounts(client, room);
    this.routes = new Routes(client, room, options.maxKeys);
    this.intake = new Intake({ client, room, names: this.names, routes: this.routes, emit, maxMessages, maxBytes });
    this.queues = new Queues(client);
    primaries.on('linked', () => {
      this.#secretsUnsure = true;
    });
    primaries.on('checked', (fault) => {
      this.#report(fault);
      room.reclaimDisk();
      if (this.#secretsUnsure && primaries.reachable) this.#confirmSecrets(stored);
    });
  }

  static async open(options: StoreOptions): Promise<Store> {
    const primaries = new Primaries(options);
    const client = new Client(primaries);
    const offer = () =>
      JSON.stringify({ namingKey: randomBytes(32).toString('base64url'), relay: options.createSecrets() });
    try {
      await primaries.open();
      return new Store(options, primaries, client, await agreeOnSecrets(client, offer, options.minReplicas));
    } catch (error) {
      primaries.close();
      throw error;
    }
  }

  get state(): StoreState {
    const primaries = this.#primaries;
    if (!primaries.reachable) return 'down';
    const left = primaries.addresses.map((address) => this.#room.given(primaries.link(address)?.memory));
    if (left.includes('none')) return 'full';
    return left.includes('reserve') ? 'nearly-full' : 'up';
  }

  close(): void {
    this.subscriptions.close();
    this.#primaries.close();
  }

  #report(fault: Error | undefined): void {
    if (fault && !this.#warned.has(fault.message)) {
      this.#warned.set(fault.message, true);
      this.#options.warn(fault.message);
    }
    const { state } = this;
    if (state === this.#reported) return;
    if (this.#reported === 'down') this.#warned.clear();
    this.#reported = state;
    this.#options.emit({ type: 'store.changed', state });
  }

  /** A Redis that came back empty gets our secrets. Under other secrets, what we stored would be lost at the next start. */
  async #confirmSecrets(ours: string): Promise<void> {
    this.#secretsUnsure = false;
    try {
      if ((await agreeOnSecrets(this.client, () => ours, this.#options.minReplicas)) === ours) return;
      throw new StoreError("Redis now holds another relay's keys: restart this relay", true);
    } catch (error) {
      this.#secretsUnsure = true;
      if (!(error instanceof StoreError && error.lasting)) return;
      this.close();
      this.#report(error);
    }
  }
}
