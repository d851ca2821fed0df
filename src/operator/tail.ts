import { Topic } from '../store/operator/topic.ts';
import type { Store } from '../store/store.ts';
import type { RelayEvent, TimedEvent } from './events.ts';

const GATHER_MS = 200;
const MAX_EVENTS = 5000;
/** How soon a process that has just started, or lost its link, learns that somebody watches. */
const REMIND_MS = 2000;

export interface TailBatch {
  events: TimedEvent[];
  /** Events that were left out for lack of room. */
  skipped: number;
}

const batches = (store: Store) => new Topic<TailBatch>(store, 'tail');
const watchers = (store: Store) => new Topic<null>(store, 'watching');

/** Publishes one process's events for as long as somebody watches, and otherwise does nothing. */
export class TailSource {
  readonly #store: Store;
  #watched = false;
  #reminders = 0;
  #batch: TailBatch | undefined;

  constructor(store: Store) {
    this.#store = store;
  }

  start(): Promise<() => void> {
    return watchers(this.#store).listen(() => {
      this.#watched = true;
      this.#reminders++;
    });
  }

  add(event: RelayEvent): void {
    if (!this.#watched) return;
    if (!this.#batch) setTimeout(() => this.#publish(), GATHER_MS).unref();
    this.#batch ??= { events: [], skipped: 0 };
    if (this.#batch.events.length < MAX_EVENTS) this.#batch.events.push({ at: Date.now(), ...event });
    else this.#batch.skipped++;
  }

  async #publish(): Promise<void> {
    const [batch, reminders] = [this.#batch, this.#reminders];
    this.#batch = undefined;
    if (!batch || this.#store.state === 'down') return;
    const listening = await batches(this.#store)
      .publish(batch)
      .catch(() => 0);
    if (listening === 0 && reminders === this.#reminders) this.#watched = false;
  }
}

/** Hears the events of the whole fleet until the returned function is called. */
export async function watchFleet(store: Store, hear: (batch: TailBatch) => void): Promise<() => void> {
  const leave = await batches(store).listen(hear);
  const remind = () => Promise.allSettled([watchers(store).publish(null)]);
  await remind();
  const timer = setInterval(remind, REMIND_MS).unref();
  return () => {
    clearInterval(timer);
    leave();
  };
}
