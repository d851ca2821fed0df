import { LRUCache } from 'lru-cache';
import pLimit from 'p-limit';
import type { AccountId, KeyId } from '../../core/ids.ts';
import { isDeliveryId, keyOfDelivery } from './names.ts';
import type { RedisClient, ScriptArgs, ScriptKeys } from './redis/client.ts';
import { CombinedScript } from './redis/combined-script.ts';
import { loadScript, type Script } from './redis/script.ts';
import { redisKeys } from './redis-keys.ts';
import type { Repair } from './repair.ts';
import { type Page, type PickupStatus, toMessages, toPickupStatus } from './stored-message.ts';

const scripts = {
  delete: loadScript('delete'),
  listIds: loadScript('list-ids'),
  notePush: loadScript('note-push'),
  poll: loadScript('poll'),
  read: loadScript('read'),
  status: loadScript('status'),
};

/** A read is larger than this only for a single message. */
export const MAX_PAGE_BYTES = 1024 * 1024;
const WHOLE_ACCOUNT = '!';
/** Keeps one script short, and its argument lists within what Lua can unpack. */
const IDS_PER_SCRIPT = 500;
/** A deferred message (see `poll.lua`) is offered after this many polls in a row have returned newer ones. */
const MAX_SKIPS = 5;

type PageReply = [
  last: number,
  nextBytes: number,
  items: (string | number)[],
  skippedDeferred?: number,
  polledUpTo?: number,
];

export interface Deletion {
  count: number;
  bytes: number;
  /** The longest that any of them waited. */
  waitedMs: number;
  /** What waits afterwards. */
  status: PickupStatus;
}

/** Reads and deletes the messages that wait for an account. */
export class Queues {
  readonly #client: RedisClient;
  readonly #repair: Repair;
  readonly #deleteScript: CombinedScript;
  /** In microseconds, as positions are. */
  readonly #redeliverAfter: number;
  /** How many polls in a row, in this process, have skipped a queue's deferred messages. */
  readonly #skips = new LRUCache<string, number>({ maxSize: 100_000, sizeCalculation: () => 1 });
  readonly #oneAtATime = pLimit(1);

  constructor(client: RedisClient, repair: Repair, redeliverMs: number, windowSecret: string) {
    this.#client = client;
    this.#repair = repair;
    this.#redeliverAfter = Math.round(redeliverMs * 1000);
    const sharedArgs = [windowSecret, this.#redeliverAfter];
    this.#deleteScript = new CombinedScript(client, scripts.delete, { sharedArgs, replicated: false });
  }

  async status(account: AccountId, key?: KeyId): Promise<PickupStatus> {
    const streams = key ? [redisKeys.stream(account, key)] : [];
    return toPickupStatus(
      await this.#run(scripts.status, account, [key ?? WHOLE_ACCOUNT, this.#redeliverAfter], streams),
    );
  }

  /** Reads the messages after one position and, unless `upTo` is 0, up to another. */
  async read(account: AccountId, after: number, upTo: number, limit: number, maxBytes: number): Promise<Page> {
    return toPage(await this.#readPage(scripts.read, account, [WHOLE_ACCOUNT, after, upTo, limit, maxBytes], maxBytes));
  }

  /** Reads the oldest messages of the account or of one key. With `skipsPushed` it stops at the first pushed one. */
  async readOldest(account: AccountId, key: KeyId | undefined, limit: number, maxBytes: number, skipsPushed: boolean) {
    const args = [key ?? WHOLE_ACCOUNT, 0, 0, limit, maxBytes, ...(skipsPushed ? [this.#redeliverAfter] : [])];
    return toPage(await this.#readPage(scripts.read, account, args, maxBytes));
  }

  /** Makes all that waits count as pushed from now on. A `takeover` is published to the account's sessions. */
  async notePush(account: AccountId, takeover?: string): Promise<void> {
    await this.#client.script(scripts.notePush, [redisKeys.account(account)], takeover ? [takeover] : []);
  }

  async poll(account: AccountId, key: KeyId | undefined, limit: number, maxBytes: number): Promise<Page> {
    const scope = key ?? WHOLE_ACCOUNT;
    const skips = this.#skips.get(account + scope) ?? 0;
    const args = [scope, limit, maxBytes, Number(skips >= MAX_SKIPS)];
    const reply = await this.#readPage(scripts.poll, account, args, maxBytes);
    const [, , items, skippedDeferred, polledUpTo] = reply;
    if (items.length > 0) this.#skips.set(account + scope, skippedDeferred ? skips + 1 : undefined);
    return { ...toPage(reply), polledUpTo };
  }

  /** Deletes the listed messages of this account. Any other id is ignored. */
  async acknowledge(account: AccountId, listed: string[]): Promise<Deletion> {
    const ids = [...new Set(listed)].filter(isDeliveryId);
    let deletion = await this.#delete(account, ids.slice(0, IDS_PER_SCRIPT), false);
    for (let at = IDS_PER_SCRIPT; at < ids.length; at += IDS_PER_SCRIPT) {
      deletion = add(deletion, await this.#delete(account, ids.slice(at, at + IDS_PER_SCRIPT), false));
    }
    return deletion;
  }

  /** Deletes the messages that have waited this long by Redis's clock, which gave them their positions. */
  async *discardOlder(account: AccountId, ageMs: number): AsyncGenerator<Deletion> {
    const [seconds, micros] = await this.#client.command(redisKeys.account(account), (redis) => redis.time());
    yield* this.discard(account, Number(seconds) * 1e6 + Number(micros) - ageMs * 1000);
  }

  /** Deletes the account's or one key's messages up to a position. It yields each step, so a failure hides none. */
  async *discard(account: AccountId, upTo: number, key?: KeyId): AsyncGenerator<Deletion> {
    for (;;) {
      const ids = await this.#run<string[]>(scripts.listIds, account, [upTo, IDS_PER_SCRIPT, key ?? WHOLE_ACCOUNT]);
      if (ids.length === 0) return;
      yield await this.#delete(account, ids, true);
    }
  }

  /** Other replies wait behind a large one on the connection to Redis, so large messages are read one at a time. */
  #readPage(script: Script, account: AccountId, args: ScriptArgs, maxBytes: number): Promise<PageReply> {
    const read = () => this.#run<PageReply>(script, account, args);
    return maxBytes > MAX_PAGE_BYTES ? this.#oneAtATime(read) : read();
  }

  #run<T>(script: Script, account: AccountId, args: ScriptArgs, more?: string[]): Promise<T> {
    return this.#repair.around(account, () => this.#client.script<T>(script, keysOf(account, more), args));
  }

  async #delete(account: AccountId, ids: string[], isDiscard: boolean): Promise<Deletion> {
    const keys = keysOf(account, redisKeys.window(account));
    for (const key of new Set(ids.map(keyOfDelivery))) keys.push(redisKeys.stream(account, key));
    const reply = await this.#deleteScript.call(keys, [Number(isDiscard), ...ids]);
    const [count = 0, bytes = 0, waited = 0] = reply.slice(6);
    return { count, bytes, waitedMs: Math.round(waited / 1000), status: toPickupStatus(reply) };
  }
}

function keysOf(account: AccountId, more: string[] = []): ScriptKeys {
  return [redisKeys.account(account), redisKeys.index(account), ...more];
}

const toPage = ([last, nextBytes, items]: PageReply): Page => ({ last, nextBytes, messages: toMessages(items) });

function add(a: Deletion, b: Deletion): Deletion {
  return { ...b, count: a.count + b.count, bytes: a.bytes + b.bytes, waitedMs: Math.max(a.waitedMs, b.waitedMs) };
}
