import type { Redis } from 'ioredis';
import { connect, errorCode, pairs, StoreError, within } from './connection.ts';
import type { Address, Credentials, Target } from './target.ts';

export const SLOTS = 16384;
const ANSWER_SECONDS = 1;

/** A run of slots and the primary that holds them. Without Cluster there is one, for all slots. */
export interface Shard {
  first: number;
  last: number;
  address: Address;
}

interface SentinelView {
  epoch: number;
  primary: Address;
  /** The primary that this sentinel is now replacing. */
  leaving: Address | undefined;
}

type SlotsReply = [number, number, [string | null, number], ...[string | null, number][]][];

/** Finds the primaries: the one server, what the sentinels name, or the cluster's slot map. */
export class Discovery {
  readonly #target: Target;
  readonly #credentials: Credentials;
  readonly #open = new Map<Address, Redis>();
  readonly #opening = new Map<Address, Promise<Redis>>();
  #clusterNodes: Address[];
  #closed = false;

  constructor(target: Target) {
    this.#target = target;
    this.#clusterNodes = target.seeds;
    this.#credentials = target.mode === 'sentinel' ? { password: target.sentinelPassword, tls: target.tls } : target;
  }

  async shards(): Promise<Shard[]> {
    const { mode, seeds } = this.#target;
    if (mode === 'cluster') return this.#clusterShards();
    const addresses = mode === 'sentinel' ? [newest(await this.#askSentinels()).primary] : seeds;
    return addresses.map((address) => ({ first: 0, last: SLOTS - 1, address }));
  }

  /**
   * During a Sentinel failover the old primary keeps its other replicas for a moment, so WAIT succeeds for writes that
   * the promoted replica will never see. Only the sentinels know, so they are asked after each batch.
   */
  async confirmPrimary(address: Address): Promise<void> {
    if (this.#target.mode !== 'sentinel') return;
    const views = await this.#askSentinels();
    if (newest(views).primary !== address || views.some((view) => view.leaving === address))
      throw new Error('FAILOVER');
  }

  close(): void {
    this.#closed = true;
    for (const redis of this.#open.values()) redis.disconnect();
  }

  /** Asks every connected sentinel. The others are dialled meanwhile, and waited for only if none is connected. */
  async #askSentinels(): Promise<SentinelView[]> {
    const { seeds } = this.#target;
    const dialled = seeds.map((seed) => this.#connection(seed));
    const settled = Promise.allSettled(dialled);
    if (this.#open.size === 0) await settled;
    if (this.#open.size === 0) await dialled[0];
    const answers = await Promise.allSettled([...this.#open.values()].map((redis) => this.#askSentinel(redis)));
    const views = answers.flatMap((answer) => (answer.status === 'fulfilled' ? [answer.value] : []));
    if (views.length > 0) return views;
    throw new StoreError(`No sentinel names a primary "${this.#target.name}": correct RELAY_REDIS_URL`);
  }

  async #askSentinel(redis: Redis): Promise<SentinelView> {
    const ask = (what: string) => redis.call('SENTINEL', what, this.#target.name);
    const [record, primary] = await within(
      redis,
      Promise.all([ask('MASTER'), ask('GET-MASTER-ADDR-BY-NAME')]),
      ANSWER_SECONDS,
    );
    const { ip, port, flags, 'config-epoch': epoch } = pairs(record);
    const leaving = flags?.includes('failover_in_progress') ? `${ip}:${port}` : undefined;
    return { epoch: Number(epoch), primary: (primary as string[]).join(':'), leaving };
  }

  async #clusterShards(): Promise<Shard[]> {
    let failure: unknown;
    for (const address of this.#clusterNodes) {
      try {
        return await this.#askClusterNode(address);
      } catch (error) {
        failure ??= error;
      }
    }
    if (failure instanceof StoreError) throw failure;
    throw new StoreError(`No node gave a slot map (${errorCode(failure)}): check that RELAY_REDIS_URL names a cluster`);
  }

  async #askClusterNode(address: Address): Promise<Shard[]> {
    const redis = await this.#connection(address);
    const ask = (what: string) => redis.call('CLUSTER', what);
    const [info, slots] = await within(redis, Promise.all([ask('INFO'), ask('SLOTS')]), ANSWER_SECONDS);
    // A node that is cut off from the majority has an old map.
    if (!String(info).includes('cluster_state:ok')) throw new StoreError(`The cluster at ${address} is down`);
    const ownHost = address.slice(0, address.lastIndexOf(':'));
    const named = ([host, port]: [string | null, number]) => `${host || ownHost}:${port}`;
    const nodes = (slots as SlotsReply).flatMap(([, , ...holders]) => holders.map(named));
    this.#clusterNodes = [...new Set([address, ...nodes, ...this.#target.seeds])];
    return (slots as SlotsReply).map(([first, last, primary]) => ({ first, last, address: named(primary) }));
  }

  async #connection(address: Address): Promise<Redis> {
    const known = this.#open.get(address) ?? this.#opening.get(address);
    if (known) return known;
    const opening = connect(address, this.#credentials).finally(() => this.#opening.delete(address));
    this.#opening.set(address, opening);
    const redis = await opening;
    this.#open.set(address, redis);
    redis.once('end', () => this.#open.delete(address));
    if (this.#closed) redis.disconnect();
    return redis;
  }
}

const newest = (views: SentinelView[]) => views.reduce((best, view) => (view.epoch > best.epoch ? view : best));
