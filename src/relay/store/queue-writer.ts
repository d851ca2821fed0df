import { LRUCache } from 'lru-cache';
import type { Emit } from '../../core/events.ts';
import type { AccountId, KeyId } from '../../core/ids.ts';
import { type ProblemCode, Refusal } from '../../core/problems.ts';
import type { Capacity } from './capacity.ts';
import { deliveryId } from './names.ts';
import type { RedisClient, ScriptArgs, ScriptKeys } from './redis/client.ts';
import { CombinedScript } from './redis/combined-script.ts';
import { loadScript } from './redis/script.ts';
import { redisKeys } from './redis-keys.ts';
import type { Repair } from './repair.ts';
import type { Routes } from './routes.ts';
import { STORED_BYTES } from './usage.ts';
import type { DueWakeUp, WakeUps } from './wake-ups.ts';

const script = loadScript('enqueue');
/** These two constants repeat those of `enqueue.lua`. */
const NOT_HELD = -1;
const REFUSALS: Record<number, ProblemCode> = {
  [-2]: 'queue-full',
  [-3]: 'store-full',
  [-4]: 'unknown-recipient',
  [-5]: 'out-of-order',
};

/** The most messages in one run of the script, and so in one request. */
export const MAX_BATCH_MESSAGES = 1000;
const MAX_BATCH_BYTES = 1024 * 1024;
/** In a nearly full store, only accounts that hold less than this take new messages. */
const RESERVE_BYTES_PER_ACCOUNT = 1024 * 1024;

export interface Route {
  recipientKey: string;
  key: KeyId;
  account: AccountId;
}

/** A message to store. Duplicates are judged by its `messageId` or, if it has none, by its body. */
export interface InboundMessage {
  body: string;
  messageId?: string;
  /** The messageId of an earlier message for the same key. Unless that one was stored, this one is refused. */
  after?: string | null;
}

interface PendingWrite {
  route: Route;
  messages: InboundMessage[];
  bytes: number;
  rerouted: boolean;
  resolve(stored: number): void;
  reject(refusal: unknown): void;
}

interface QueueWriterParts {
  client: RedisClient;
  routes: Routes;
  capacity: Capacity;
  repair: Repair;
  wakeUps: WakeUps;
  emit: Emit;
  windowSecret: string;
  maxMessages: number;
  maxBytes: number;
}

/**
 * Appends messages to accounts' queues. Invariant: an account has at most one script under way, and what arrives
 * meanwhile goes with the next. So messages are stored in the order of the calls, and a busy account costs few scripts.
 */
export class QueueWriter {
  readonly #parts: QueueWriterParts;
  readonly #script: CombinedScript;
  readonly #pending = new Map<AccountId, PendingWrite[]>();
  /** An entry may be stale, which is safe because the script confirms that the account still holds the key. */
  readonly #routeCache = new LRUCache<string, Route>({
    maxSize: 32 * 1024 * 1024,
    sizeCalculation: (_, recipientKey) => recipientKey.length + 200,
  });

  constructor(parts: QueueWriterParts) {
    const sharedArgs = [parts.windowSecret, parts.maxMessages, parts.maxBytes, parts.wakeUps.timing];
    this.#parts = parts;
    this.#script = new CombinedScript(parts.client, script, { sharedArgs, replicated: true });
  }

  route(recipientKey: string): Route | Promise<Route> {
    return this.#routeCache.get(recipientKey) ?? this.#lookUp(recipientKey).then((route) => this.#cache(route));
  }

  /** Stores all the messages or none. Resolves, once they are durable, with how many were not duplicates. */
  append(route: Route, messages: InboundMessage[]): Promise<number> {
    const { maxBytes, maxMessages } = this.#parts;
    const bytes = messages.reduce((sum, { body }) => sum + Buffer.byteLength(body), 0);
    if (bytes + STORED_BYTES.stream > maxBytes || messages.length > maxMessages) {
      return Promise.reject(new Refusal('too-large', 'The message would not fit even in an empty queue'));
    }
    return new Promise((resolve, reject) => this.#add({ route, messages, bytes, rerouted: false, resolve, reject }));
  }

  async #lookUp(recipientKey: string): Promise<Route> {
    const key = await this.#parts.routes.idOf(recipientKey);
    const account = await this.#parts.routes.holderOf(key);
    if (!account) throw new Refusal('unknown-recipient');
    // The key is copied because a substring would keep its whole envelope alive in the cache.
    return { recipientKey: structuredClone(recipientKey), key, account };
  }

  #cache(route: Route): Route {
    this.#routeCache.set(route.recipientKey, route);
    return route;
  }

  #add(write: PendingWrite): void {
    const { account } = write.route;
    const pending = this.#pending.get(account) ?? [];
    pending.push(write);
    if (this.#pending.has(account)) return;
    this.#pending.set(account, pending);
    // Nothing is written to Redis before this tick ends, so waiting for the rest of its messages costs no time.
    process.nextTick(() => this.#drain(account, pending));
  }

  async #drain(account: AccountId, pending: PendingWrite[]): Promise<void> {
    while (pending.length > 0) {
      const batch = pending.splice(0, batchLength(pending));
      try {
        const misrouted = this.#settle(account, batch, await this.#runScript(account, batch));
        if (misrouted.length > 0) await this.#reroute(misrouted, pending);
      } catch (refusal) {
        // The writes that are still pending would each wait for the same failure in turn, so they fail now.
        for (const write of [...batch, ...pending.splice(0)]) write.reject(refusal);
      }
    }
    this.#pending.delete(account);
  }

  #runScript(account: AccountId, batch: PendingWrite[]): Promise<number[]> {
    const { capacity, repair } = this.#parts;
    const keys: ScriptKeys = [redisKeys.account(account), redisKeys.index(account), ...redisKeys.window(account)];
    const state = capacity.at(keys[0]);
    if (state === 'full') throw new Refusal('store-full');
    const args: ScriptArgs = [state === 'nearly-full' ? RESERVE_BYTES_PER_ACCOUNT : 0];
    for (const key of new Set(batch.map(({ route }) => route.key))) keys.push(redisKeys.stream(account, key));
    for (const { route, messages } of batch) {
      const after = messages[0]?.after;
      args.push(messages.length, after ? deliveryId(route.key, '', after) : '');
      for (const { body, messageId } of messages) args.push(deliveryId(route.key, body, messageId), body);
    }
    return repair.around(account, () => this.#script.call(keys, args));
  }

  /** Answers each sender, and returns the writes whose key the account does not hold. */
  #settle(account: AccountId, batch: PendingWrite[], reply: number[]): PendingWrite[] {
    const [subscribers, depth = 0, ...outcomes] = reply;
    const wakeUp = outcomes[2 * batch.length] as DueWakeUp | undefined;
    if (wakeUp) this.#parts.wakeUps.schedule(account, wakeUp);
    const misrouted: PendingWrite[] = [];
    let [count, bytes, duplicates] = [0, 0, 0];
    for (const [i, write] of batch.entries()) {
      const [stored = 0, storedBytes = 0] = outcomes.slice(2 * i, 2 * i + 2);
      if (stored === NOT_HELD) misrouted.push(write);
      else if (stored < 0) write.reject(new Refusal(REFUSALS[stored] ?? 'internal'));
      else {
        count += stored;
        bytes += storedBytes;
        duplicates += write.messages.length - stored;
        write.resolve(stored);
      }
    }
    const { emit } = this.#parts;
    if (count > 0) emit({ type: 'message.queued', account, count, bytes, depth, live: subscribers !== 0 });
    if (duplicates > 0) emit({ type: 'message.duplicate', account, count: duplicates });
    return misrouted;
  }

  /** Moves writes to their key's new holder. The cache changes in the same step, so no newer write overtakes them. */
  async #reroute(misrouted: PendingWrite[], pending: PendingWrite[]): Promise<void> {
    const stale = [...new Set(misrouted.map(({ route }) => route.recipientKey))];
    const found = await Promise.allSettled(stale.map((recipientKey) => this.#lookUp(recipientKey)));
    const fresh = new Map(stale.map((recipientKey, i) => [recipientKey, found[i]]));
    for (const write of [...misrouted, ...pending.splice(0)]) {
      const lookUp = fresh.get(write.route.recipientKey);
      if (!lookUp) pending.push(write);
      else if (lookUp.status === 'fulfilled' && !write.rerouted) {
        this.#add({ ...write, route: this.#cache(lookUp.value), rerouted: true });
      } else {
        this.#routeCache.delete(write.route.recipientKey);
        write.reject(lookUp.status === 'rejected' ? lookUp.reason : new Refusal('unknown-recipient'));
      }
    }
  }
}

/** How many of the oldest pending writes go into one script, which is at least one. */
function batchLength(pending: PendingWrite[]): number {
  let [messages, bytes] = [0, 0];
  const over = pending.findIndex((write) => {
    messages += write.messages.length;
    bytes += write.bytes;
    return messages > MAX_BATCH_MESSAGES || bytes > MAX_BATCH_BYTES;
  });
  return over === -1 ? pending.length : Math.max(over, 1);
}
