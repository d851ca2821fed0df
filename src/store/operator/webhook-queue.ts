import { randomUUID } from 'node:crypto';
import type { Store } from '../store.ts';
import { loadOperatorScript, operatorKeys } from './names.ts';

const scripts = {
  append: loadOperatorScript('webhook-append'),
  settle: loadOperatorScript('webhook-settle'),
  take: loadOperatorScript('webhook-take'),
};
const KEYS: [string, string] = [operatorKeys.webhookState, operatorKeys.webhookEvents];
const ENTRY_EVENTS = 100;
/** Keeps a request under 100 KB, where many servers stop reading by default. */
const BATCH_EVENTS = 400;
/** Mail comes first, so this is the cap while the store is short of room. */
const CROWDED_EVENTS = 1000;

export interface WebhookBatch {
  id: string;
  madeAt: number;
  /** JSON objects, joined by commas. */
  events: string;
  failures: number;
}

export interface WebhookHealth {
  waiting: number;
  delivered: number;
  dropped: number;
  /** Attempts that have failed in a row, and why the last one did. */
  failures: number;
  error: string | null;
  deliveredAt: number | null;
}

export type Settlement = ['delivered'] | ['abandoned'] | ['failed', reason: string, waitMs: number];

/** The events that the fleet owes the webhook's receiver. One batch is out at a time, so they arrive in order. */
export class WebhookQueue {
  readonly #store: Store;

  constructor(store: Store) {
    this.#store = store;
  }

  /** Takes events as JSON, and the number that never got this far. Returns that number plus what the cap pushed out. */
  append(events: string[], lost: number, cap: number): Promise<number> {
    const args: (string | number)[] = [this.#store.state === 'up' ? cap : Math.min(cap, CROWDED_EVENTS), lost];
    for (let at = 0; at < events.length; at += ENTRY_EVENTS) {
      const entry = events.slice(at, at + ENTRY_EVENTS);
      args.push(entry.length, entry.join(','));
    }
    return this.#store.client.script(scripts.append, KEYS, args);
  }

  /** The batch that is due, if any. No other sender gets it until it is settled or `holdMs` have passed. */
  async take(holdMs: number): Promise<WebhookBatch | undefined> {
    const args = [`msg_${randomUUID()}`, BATCH_EVENTS, holdMs];
    const [id, madeAt, events, failures] = (await this.#store.client.script<string[]>(scripts.take, KEYS, args)) ?? [];
    return id && events ? { id, madeAt: Number(madeAt), events, failures: Number(failures) } : undefined;
  }

  async settle({ id }: WebhookBatch, settlement: Settlement): Promise<void> {
    await this.#store.client.script(scripts.settle, KEYS, [id, ...settlement]);
  }

  async health(): Promise<WebhookHealth> {
    const [error = null, ...counts] = await this.#store.client.command(KEYS[0], (redis) =>
      redis.hmget(KEYS[0], 'error', 'waiting', 'count', 'delivered', 'dropped', 'failures', 'deliveredAt'),
    );
    const [queued = 0, inBatch = 0, delivered = 0, dropped = 0, failures = 0, deliveredAt] = counts.map(Number);
    return { waiting: queued + inBatch, delivered, dropped, failures, error, deliveredAt: deliveredAt || null };
  }
}
