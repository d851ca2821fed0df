import type { Redis } from 'ioredis';
import { Refusal } from '../../problems.ts';
import { connect, gather, within } from './connection.ts';
import type { Primaries } from './primaries.ts';
import type { Address } from './target.ts';

const MEND_MS = 250;
const PING_MS = 2000;

export interface Listener {
  heard(message: string): void;
  /** Messages may have been missed, and the server may have lost its last writes. */
  interrupted(): void;
}

interface Subscription {
  listeners: Set<Listener>;
  /** The server on which it is confirmed or under way. */
  address: Address | undefined;
  confirmed: Promise<void> | undefined;
}

/**
 * Sharded pub/sub, on one connection to each primary.
 * Invariant: after any gap in a subscription, its listeners are told once it stands again.
 */
export class Subscriptions {
  readonly #primaries: Primaries;
  readonly #channels = new Map<string, Subscription>();
  readonly #connections = new Map<Address, Promise<Redis>>();
  readonly #timer = setInterval(() => this.#mend(), MEND_MS);
  #broken = false;

  constructor(primaries: Primaries) {
    this.#primaries = primaries;
    primaries.on('moved', () => this.#lose((channel, { address }) => address !== primaries.ownerOf(channel)));
    primaries.on('linked', (linked) => this.#lose((_, { address }) => address === linked));
  }

  /** Resolves once Redis has confirmed. The listener stays until `leave`, even if this fails. */
  join(channel: string, listener: Listener): Promise<void> {
    const subscription = this.#channels.get(channel) ?? {
      listeners: new Set(),
      address: undefined,
      confirmed: undefined,
    };
    this.#channels.set(channel, subscription);
    subscription.listeners.add(listener);
    return subscription.confirmed ?? this.#subscribe(channel, subscription, subscription.listeners.size > 1);
  }

  leave(channel: string, listener: Listener): void {
    const subscription = this.#channels.get(channel);
    if (!subscription?.listeners.delete(listener) || subscription.listeners.size > 0) return;
    this.#channels.delete(channel);
    this.#on(subscription.address, (redis) => {
      gather(redis);
      return redis.sunsubscribe(channel);
    });
  }

  close(): void {
    clearInterval(this.#timer);
    this.#channels.clear();
    for (const address of this.#connections.keys()) this.#on(address, (redis) => redis.disconnect());
  }

  #subscribe(channel: string, subscription: Subscription, afterGap: boolean): Promise<void> {
    const address = this.#primaries.ownerOf(channel);
    const confirmed: Promise<void> = this.#connection(address)
      .then((redis) => {
        gather(redis);
        return redis.ssubscribe(channel);
      })
      .then(
        () => {
          if (afterGap) for (const listener of subscription.listeners) listener.interrupted();
        },
        () => {
          if (subscription.confirmed === confirmed) this.#forget(subscription);
          throw new Refusal('store-unavailable');
        },
      );
    subscription.address = address;
    subscription.confirmed = confirmed;
    return confirmed;
  }

  #forget(subscription: Subscription): void {
    subscription.address = undefined;
    subscription.confirmed = undefined;
    this.#broken = true;
  }

  #lose(lost: (channel: string, subscription: Subscription) => boolean): void {
    for (const [channel, subscription] of this.#channels) if (lost(channel, subscription)) this.#forget(subscription);
  }

  #mend(): void {
    if (!this.#broken) return;
    this.#broken = false;
    const attempts: Promise<void>[] = [];
    for (const [channel, subscription] of this.#channels) {
      if (subscription.confirmed) continue;
      if (this.#primaries.link(this.#primaries.ownerOf(channel)))
        attempts.push(this.#subscribe(channel, subscription, true));
      else this.#broken = true;
    }
    // An attempt that fails has put itself down for the next round.
    Promise.allSettled(attempts);
  }

  /** Acts on an existing connection. If that fails the connection has ended, which is handled where it is opened. */
  #on(address: Address | undefined, act: (redis: Redis) => unknown): void {
    Promise.allSettled([address && this.#connections.get(address)?.then(act)]);
  }

  #connection(address: Address): Promise<Redis> {
    let connection = this.#connections.get(address);
    if (!connection) {
      connection = connect(address, this.#primaries.target);
      this.#connections.set(address, connection);
      connection.then(
        (redis) => this.#listen(address, redis),
        () => this.#connections.delete(address),
      );
    }
    return connection;
  }

  #listen(address: Address, redis: Redis): void {
    const pings = setInterval(() => this.#on(address, () => within(redis, redis.ping())), PING_MS);
    redis.on('smessage', (channel, message) => {
      for (const listener of this.#channels.get(channel)?.listeners ?? []) listener.heard(message);
    });
    // Redis ends the subscriptions of a slot that has moved. The new slot map shows which they were.
    redis.on('moved', () => Promise.allSettled([this.#primaries.discover()]));
    redis.once('end', () => {
      clearInterval(pings);
      this.#connections.delete(address);
      this.#lose((_, subscription) => subscription.address === address);
    });
  }
}
