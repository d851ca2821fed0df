import { LRUCache } from 'lru-cache';
import type { Deleter, Emit } from '../../core/events.ts';
import type { AccountId, KeyId } from '../../core/ids.ts';
import type { AccountIndex } from './account-index.ts';
import type { ChannelParts } from './fleet-channel.ts';
import { FleetQuery } from './fleet-query.ts';
import type { ScriptKeys } from './redis/client.ts';
import { loadScript } from './redis/script.ts';
import { redisKeys } from './redis-keys.ts';
import type { Routes } from './routes.ts';
import { upgradeAccount } from './upgrade-account.ts';
import type { WakeUps } from './wake-ups.ts';

const scripts = { erase: loadScript('erase'), mark: loadScript('mark-deleted'), note: loadScript('note-deletion') };
const FIELDS_PER_STEP = 200;
const REMEMBER_MS = 86_400_000;

export interface AccountDeletion {
  account: AccountId;
  /** The stamp of the enrolment that is to end. An account that has enrolled again since is left alone. */
  enrolment: string;
  by: Deleter;
  /** With this, the account is left alone if it has been in use within so many milliseconds. */
  idleMs?: number;
}

interface DeletionParts extends ChannelParts {
  routes: Routes;
  accountIndex: AccountIndex;
  wakeUps: WakeUps;
}

/**
 * Deletes accounts. An account, its routes and its index entries live in different slots, so that takes many steps.
 * Invariant: a deletion is on record from before its first step until after its last, and any process can repeat any step.
 */
export class Deletions {
  readonly #store: DeletionParts;
  readonly #emit: Emit;
  readonly #compactsLog: boolean;
  readonly #announcements: FleetQuery<AccountId, true>;
  /** It is never written to Redis, which must keep nothing of a deleted account. */
  readonly recent = new LRUCache<AccountId, true>({ maxSize: 100_000, sizeCalculation: () => 1, ttl: REMEMBER_MS });
  #unfinished = new Set<string>();

  constructor(store: DeletionParts, emit: Emit, compactsLog: boolean) {
    this.#store = store;
    this.#emit = emit;
    this.#compactsLog = compactsLog;
    this.#announcements = new FleetQuery(store, 'deleted');
  }

  /** Reports each account that any process deletes, until the returned function is called. */
  listen(onDeleted: (account: AccountId) => void): Promise<() => void> {
    return this.#announcements.answer((account) => {
      this.recent.set(account, true);
      onDeleted(account);
      return true;
    });
  }

  /** The stamp of an account's enrolment, which it keeps until the last step of its deletion. */
  async enrolmentOf(account: AccountId): Promise<string | undefined> {
    const { client } = this.#store;
    const name = redisKeys.account(account);
    await upgradeAccount(client, account);
    return (await client.command(name, (redis) => redis.hget(name, 'e'))) ?? undefined;
  }

  /** Resolves when the account is gone and its live sockets on every node are closed, or with false if none was deleted. */
  async deleteAccount(account: AccountId, by: Deleter, idleMs?: number): Promise<boolean> {
    const enrolment = await this.enrolmentOf(account);
    return enrolment !== undefined && this.run({ account, enrolment, by, ...(idleMs && { idleMs }) });
  }

  /** Like `deleteAccount`, for one enrolment. `onMarked` is called before any socket is closed. */
  async run(deletion: AccountDeletion, onMarked?: () => void): Promise<boolean> {
    const { account, enrolment, by, idleMs } = deletion;
    const { client, accountIndex, wakeUps } = this.#store;
    const record = JSON.stringify(deletion);
    await client.replicated(scripts.note, [redisKeys.deleting], [record, 1]);
    const args = idleMs ? [enrolment, idleMs * 1000] : [enrolment];
    const held = await client.replicated<[number, number] | null>(scripts.mark, [redisKeys.account(account)], args);
    if (held) {
      onMarked?.();
      await this.#announcements.ask(account);
      await wakeUps.forget(account);
      const [count, bytes] = held;
      if (await this.#erase(deletion)) this.#emit({ type: 'account.deleted', account, by, count, bytes });
    }
    await accountIndex.refresh([account]);
    const compaction = this.#compactsLog && by === 'operator' ? [redisKeys.compaction] : [];
    await client.script(scripts.note, [redisKeys.deleting, ...compaction], [record, 0]);
    return held !== null;
  }

  /** Finishes the deletions that were on record at the last call too, since their process has probably died. */
  async resume(): Promise<void> {
    const key = redisKeys.deleting;
    const before = this.#unfinished;
    this.#unfinished = new Set(await this.#store.client.command(key, (redis) => redis.hkeys(key)));
    for (const record of this.#unfinished) if (before.has(record)) await this.run(JSON.parse(record));
  }

  /** Returns whether it was this process that took the last step. */
  async #erase({ account, enrolment }: AccountDeletion): Promise<boolean> {
    const { client, routes } = this.#store;
    const name = redisKeys.account(account);
    const step = async (keys: string[], fields: string[]) =>
      (await client.replicated(scripts.erase, [name, ...keys] as ScriptKeys, [enrolment, ...fields])) === 1;
    let cursor = '0';
    do {
      const [next, items] = await client.command(name, (redis) => redis.hscan(name, cursor, 'COUNT', FIELDS_PER_STEP));
      cursor = next;
      const fields = items.filter((_, i) => i % 2 === 0);
      if (fields.length === 0) continue;
      // A route goes before the field that names it, so a deletion that is resumed still finds it.
      const held = keysIn(fields, 'k');
      await Promise.all(held.map((key) => routes.release(account, key)));
      const streams = keysIn(fields, 'b').map((key) => redisKeys.stream(account, key));
      if (await step(streams, fields)) continue;
      // Another process has finished first, and the account may have enrolled again with the same keys.
      await Promise.all(held.map((key) => routes.restore(account, key)));
      return false;
    } while (cursor !== '0');
    const { index, window, recipients, requests, outcomes } = redisKeys;
    return step(
      [index, window, recipients, requests, outcomes].flatMap((keyOf) => keyOf(account)),
      [],
    );
  }
}

/** The keys that follow this prefix in the fields of an account's hash (see `layout.lua`). */
function keysIn(fields: string[], prefix: string): KeyId[] {
  return fields.filter((field) => field.length > 1 && field.startsWith(prefix)).map((field) => field.slice(1) as KeyId);
}
