import { EventEmitter } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import slotOf from 'cluster-key-slot';
import { NotReady, StoreError } from './connection.ts';
import { type Discovery, type Shard, SLOTS, wholeShard } from './discovery.ts';
import { AppendOnlyCheck, evictionCheck } from './durability.ts';
import { type LinkOptions, PrimaryLink } from './link.ts';
import { Quorum } from './replicas.ts';
import { Sentinels } from './sentinels.ts';
import { SlotMap } from './slot-map.ts';
import type { RedisAddress, Target } from './target.ts';

/** With the timer's own step, checks come less than a second apart. */
const CHECK_MS = 700;
const RETRY_MS = 200;
const START_TIMEOUT_MS = 3000;

export interface PrimariesOptions {
  target: Target;
  /** Undefined means that one replica must confirm each write, once the store has been seen to have one. */
  minReplicas: number | undefined;
  allowVolatile: boolean;
  /** Whether a provider hides the server's settings, and keeps its writes by failing over to a replica. */
  managed?: boolean;
}

export interface OpenOptions {
  /** With this, a cluster opens without the primaries that are down, as long as the one that holds this key is up. */
  essentialKey?: string;
  /** It is told why the start is waiting, or goes on without a primary. */
  warn?(reason: string): void;
}

/** How many of the slots can be served. */
export type Coverage = 'all' | 'some' | 'none';

interface Events {
  /** A link is new, so the server behind it may have restarted or lost its last writes. */
  linked: [RedisAddress];
  /** Some slots have another primary. */
  moved: [];
  /** A check has ended. It comes with a fault if the check failed, or found that new messages are refused. */
  checked: [StoreError?];
}

function discoveryFor(target: Target): Discovery {
  if (target.mode === 'sentinel') return new Sentinels(target);
  if (target.mode === 'cluster') return new SlotMap(target);
  return { shards: async () => target.seeds.map(wholeShard) };
}

/** Keeps one checked link to each primary, through restarts, failovers and slot moves. */
export class Primaries extends EventEmitter<Events> {
  readonly target: Target;
  readonly quorum: Quorum;
  /** A provider may have several shards behind one address. */
  readonly mayBeSharded: boolean;
  readonly #options: LinkOptions;
  readonly #discovery: Discovery;
  readonly #links = new Map<RedisAddress, PrimaryLink>();
  readonly #checking = new Map<RedisAddress, Promise<StoreError | undefined>>();
  readonly #owners: RedisAddress[] = new Array(SLOTS).fill('');
  #addresses: RedisAddress[] = [];
  #shards: Shard[] = [];
  #downSince = new Map<RedisAddress, number>();
  #discovering: Promise<void> | undefined;
  #timer: NodeJS.Timeout | undefined;
  #closed = false;

  constructor({ target, minReplicas, allowVolatile, managed }: PrimariesOptions) {
    super();
    this.target = target;
    this.mayBeSharded = target.mode === 'cluster' || managed === true;
    this.quorum = new Quorum(minReplicas);
    this.#discovery = discoveryFor(target);
    const durability = allowVolatile ? undefined : managed ? evictionCheck : new AppendOnlyCheck();
    this.#options = { target, quorum: this.quorum, discovery: this.#discovery, durability };
  }

  /** Resolves when every primary is linked. Waits a moment for one that is starting, and while one is not ready. */
  async open({ essentialKey, warn }: OpenOptions = {}): Promise<void> {
    const started = performance.now();
    for (let deadline = started + START_TIMEOUT_MS; ; await sleep(RETRY_MS)) {
      const faults = await this.#linkAll();
      const fatal = faults.find((fault) => !(fault instanceof StoreError) || fault.permanent);
      if (fatal) throw fatal;
      const now = performance.now();
      const mayGoOn = essentialKey && now > started + START_TIMEOUT_MS && this.#serves(this.ownerOf(essentialKey));
      for (const fault of faults) if (mayGoOn || fault instanceof NotReady) warn?.(fault.message);
      if (faults.length === 0 || mayGoOn) return this.#watch();
      if (faults.some((fault) => fault instanceof NotReady)) deadline = now + START_TIMEOUT_MS;
      if (now > deadline) throw faults[0];
    }
  }

  get coverage(): Coverage {
    let served = 0;
    for (const { first, last, address } of this.#shards) if (this.#serves(address)) served += last - first + 1;
    return served === SLOTS ? 'all' : served > 0 ? 'some' : 'none';
  }

  /** When this primary stopped serving, unless it serves now. */
  downSince(address: RedisAddress): number | undefined {
    return this.#serves(address) ? undefined : this.#downSince.get(address);
  }

  get addresses(): readonly RedisAddress[] {
    return this.#addresses;
  }

  ownerOf(key: string): RedisAddress {
    return this.#owners[this.target.mode === 'cluster' ? slotOf(key) : 0] ?? '';
  }

  link(address: RedisAddress): PrimaryLink | undefined {
    const link = this.#links.get(address);
    return link?.closed ? undefined : link;
  }

  /** Follows a redirection to a node, which holds no slot yet if it has just joined. */
  async reach(address: RedisAddress): Promise<PrimaryLink | undefined> {
    if (!this.link(address)) await this.#report(this.#check(address));
    return this.link(address);
  }

  /** Asks again who holds which slots. */
  discover(): Promise<void> {
    this.#discovering ??= this.#discover().finally(() => {
      this.#discovering = undefined;
    });
    return this.#discovering;
  }

  close(): void {
    this.#closed = true;
    clearInterval(this.#timer);
    this.#discovery.close?.();
    for (const link of this.#links.values()) link.close();
  }

  #serves(address: RedisAddress): boolean {
    return this.link(address)?.isClusterDown === false;
  }

  /** Resolves with what has failed. */
  async #linkAll(): Promise<Error[]> {
    const linkOne = async (address: RedisAddress) => {
      await this.#check(address);
      await this.link(address)?.requireWait();
    };
    const results = await this.discover().then(
      () => Promise.allSettled(this.#addresses.map(linkOne)),
      (reason) => [{ status: 'rejected', reason } as const],
    );
    return results.flatMap((result) => (result.status === 'rejected' ? [result.reason] : []));
  }

  async #discover(): Promise<void> {
    const shards = await this.#discovery.shards();
    if (isDeepStrictEqual(shards, this.#shards)) return;
    this.#shards = shards;
    for (const { first, last, address } of shards) this.#owners.fill(address, first, last + 1);
    const before = this.#addresses;
    this.#addresses = [...new Set(shards.map((shard) => shard.address))];
    for (const address of before) if (!this.#addresses.includes(address)) this.#links.get(address)?.close();
    this.emit('moved');
  }

  /** Each primary is checked by itself, so one that hangs does not hold up the others or discovery. */
  #watch(): void {
    let checkedAt = performance.now();
    this.#timer = setInterval(() => {
      const now = performance.now();
      const down = this.#addresses.filter((address) => !this.#serves(address));
      this.#downSince = new Map(down.map((address) => [address, this.#downSince.get(address) ?? now]));
      const isDue = now - checkedAt >= CHECK_MS;
      if (!isDue && down.length === 0) return;
      if (isDue) checkedAt = now;
      if (!this.#discovering) this.#report(this.discover());
      for (const address of isDue ? new Set([...this.#addresses, ...this.#links.keys()]) : down) {
        if (!this.#addresses.includes(address) && !this.link(address)) this.#links.delete(address);
        else if (!this.#checking.has(address)) this.#report(this.#check(address));
      }
    }, RETRY_MS);
  }

  async #report(check: Promise<unknown>): Promise<void> {
    const outcome = await check.catch((error) => error);
    if (!this.#closed) this.emit('checked', outcome instanceof StoreError ? outcome : undefined);
  }

  #check(address: RedisAddress): Promise<StoreError | undefined> {
    let check = this.#checking.get(address);
    if (!check) {
      check = (this.link(address)?.check() ?? this.#relink(address)).finally(() => this.#checking.delete(address));
      this.#checking.set(address, check);
    }
    return check;
  }

  async #relink(address: RedisAddress): Promise<undefined> {
    const link = await PrimaryLink.open(address, this.#options);
    this.#links.set(address, link);
    if (this.#closed) link.close();
    else this.emit('linked', address);
  }
}
