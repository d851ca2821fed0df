import { createHmac, randomBytes } from 'node:crypto';
import { PUSH_SERVICES, type PushService } from '../../core/events.ts';
import type { AccountId } from '../../core/ids.ts';
import type { Payer } from '../limits/payer.ts';
import type { Capacity } from './capacity.ts';
import type { RedisClient, ScriptArgs, ScriptKeys } from './redis/client.ts';
import { loadScript, type Script } from './redis/script.ts';
import { redisKeys } from './redis-keys.ts';

const scripts = {
  claim: loadScript('claim-wake-up'),
  index: loadScript('index-wake-up'),
  read: loadScript('read-wake-up'),
  remove: loadScript('remove-push-token'),
  set: loadScript('set-push-token'),
  settle: loadScript('settle-wake-up'),
  take: loadScript('take-wake-ups'),
};

/** A node has this long to settle what it has taken. After that, another node does the work. */
const CLAIM_MS = 15_000;

export interface Device {
  service: PushService;
  token: string;
  platform?: string | undefined;
}

export interface RegisteredDevice extends Device {
  /** When the token was last registered, in milliseconds by Redis's clock. */
  registeredAt: number;
  /** Tokens that one network has registered through one process have the same share. It is absent without a payer. */
  share?: string;
}

export interface WakeUpTiming {
  /** How long a phone that seems to be awake has to acknowledge. It is also the least time between two pushes. */
  ackMs: number;
  /** The least time between two pushes, while a message that the first announced still waits. */
  intervalMs: number;
  /** How long after the push before it each reminder comes. */
  reminderMs: number[];
  /** How long after a push its receipt is asked for. */
  receiptMs: number;
}

export interface WakeUpOptions {
  /** The services that this node has a provider for. */
  services: PushService[];
  timing: WakeUpTiming;
}

export type DueWakeUp = [service: PushService, dueAt: number];

/** An entry that this node has taken from the index. */
export interface TakenWakeUp {
  account: AccountId;
  service: PushService;
  until: number;
}

export interface WakeUpClaim {
  device: RegisteredDevice;
  /** How many attempts at this push have failed in a row. */
  failures: number;
  /** With a ticket, the work is to ask for its receipt. Without, it is to send a push. */
  ticket: string | undefined;
}

/** A push may leave a ticket. A receipt that could not be read is not settled, and is asked for again. */
export type WakeUpResult = ['pushed'] | ['pushed', string] | ['retry', waitMs: number] | ['receipt', ticket: string];

type ClaimReply = [dueAt: number, device?: string, claimedAt?: number, failures?: number, ticket?: string];

/**
 * Keeps push tokens, and says which phones are to be woken. The account itself decides that (see `wake-up.lua`), in the
 * script that stores its messages. Each service has an index that says when to look at an account. It is in another
 * Cluster slot, so it is written just afterwards, and `reindex` adds what a failure in between has left out.
 */
export class WakeUps {
  readonly services: PushService[];
  /** The timing as the scripts take it. It is empty if no provider is configured. */
  readonly timing: string;
  readonly #client: RedisClient;
  readonly #capacity: Capacity;
  /** It never leaves this process, so nothing in Redis can turn a share back into an address. */
  readonly #shareKey = randomBytes(32);

  constructor(client: RedisClient, capacity: Capacity, options: WakeUpOptions | undefined) {
    this.services = options?.services ?? [];
    this.timing = options ? JSON.stringify(options.timing) : '';
    this.#client = client;
    this.#capacity = capacity;
  }

  async device(account: AccountId): Promise<RegisteredDevice | undefined> {
    const name = redisKeys.account(account);
    const stored = await this.#client.command(name, (redis) => redis.hget(name, 'f'));
    return stored ? JSON.parse(stored) : undefined;
  }

  /** Returns whether the token is new. The payer's network pays for every push to it. */
  async register(account: AccountId, device: Device, mayGrow: boolean, payer: Payer): Promise<boolean> {
    const hasSpace = mayGrow && this.#capacity.at(redisKeys.account(account)) !== 'full';
    const share = payer && createHmac('sha256', this.#shareKey).update(payer.network).digest('base64url').slice(0, 8);
    const args = [JSON.stringify({ ...device, share }), Number(hasSpace)];
    const [isNew, dueAt] = await this.#run<[number, number]>(scripts.set, account, args);
    if (dueAt) this.schedule(account, [device.service, dueAt]);
    return isNew === 1;
  }

  /** Returns whether there was such a token. With `registeredAt`, one that has been registered again since is kept. */
  async remove(account: AccountId, service: PushService, registeredAt?: number): Promise<boolean> {
    const args = registeredAt ? [service, registeredAt] : [service];
    return (await this.#client.script(scripts.remove, [redisKeys.account(account)], args)) === 1;
  }

  /** Enters an account in the index. Nobody waits for this, and `reindex` makes up for a failure. */
  schedule(account: AccountId, [service, dueAt]: DueWakeUp): void {
    Promise.allSettled([this.#client.script(scripts.index, [redisKeys.wakeUps(service)], [account, dueAt])]);
  }

  /** Enters an account in the index if it should be there. It writes nothing if the index is right. */
  async reindex(account: AccountId): Promise<void> {
    const [service, dueAt] = (await this.#run<DueWakeUp | null>(scripts.read, account, [])) ?? [];
    if (!service || !dueAt) return;
    const key = redisKeys.wakeUps(service);
    const indexed = await this.#client.command(key, (redis) => redis.zscore(key, account));
    if (!indexed || Number(indexed) > dueAt) await this.#client.script(scripts.index, [key], [account, dueAt]);
  }

  /** Removes a deleted account from the indexes, whichever providers this node has. */
  async forget(account: AccountId): Promise<void> {
    const keys = PUSH_SERVICES.map(redisKeys.wakeUps);
    await Promise.all(keys.map((key) => this.#client.command(key, (redis) => redis.zrem(key, account))));
  }

  /** How many accounts are due and wait for a node to take them. */
  countDue(service: PushService): Promise<number> {
    const key = redisKeys.wakeUps(service);
    return this.#client.command(key, (redis) => redis.zcount(key, '-inf', Date.now()));
  }

  async take(service: PushService, limit: number): Promise<TakenWakeUp[]> {
    const keys: ScriptKeys = [redisKeys.wakeUps(service)];
    const [until, accounts] = await this.#client.script<[number, AccountId[]]>(scripts.take, keys, [limit, CLAIM_MS]);
    return accounts.map((account) => ({ account, service, until }));
  }

  /** Claims what is due for an account, if anything is, has `work` do it, and gives the entry back to the index. */
  async claim(taken: TakenWakeUp, work: (claim: WakeUpClaim) => Promise<WakeUpResult | undefined>): Promise<void> {
    const { account, service, until } = taken;
    const reply = await this.#run<ClaimReply>(scripts.claim, account, [service, CLAIM_MS]);
    let [dueAt, device, claimedAt = 0, failures = 0, ticket] = reply;
    const result = device ? await work({ device: JSON.parse(device), failures, ticket }) : undefined;
    if (result) dueAt = await this.#run<number>(scripts.settle, account, [service, CLAIM_MS, claimedAt, ...result]);
    await this.#client.script(scripts.index, [redisKeys.wakeUps(service)], [account, dueAt, until]);
  }

  #run<T>(script: Script, account: AccountId, args: ScriptArgs): Promise<T> {
    const keys: ScriptKeys = [redisKeys.account(account), redisKeys.index(account)];
    return this.#client.script<T>(script, keys, [this.timing, ...args]);
  }
}
