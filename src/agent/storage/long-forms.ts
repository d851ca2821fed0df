import { canonicalDid, didOf } from '../../didcomm/index.ts';
import type { Reporter } from '../errors.ts';
import type { Latch } from '../timing.ts';
import { insist } from './insist.ts';
import { SeenWindow } from './seen.ts';
import type { Store } from './store.ts';

/** A did:peer:4 shows its document once, in its long form. Its short form has to resolve after a restart too. */
export class LongForms {
  readonly #use: <T>(work: (window: SeenWindow) => Promise<T>) => Promise<T | undefined>;

  constructor(store: Store, stop: Latch, reporter: Reporter) {
    this.#use = (work) =>
      insist(() => store.transact((transaction) => work(new SeenWindow(transaction, 'peer4'))), stop, reporter);
  }

  /** Does nothing for any other DID. */
  async keep(didOrKid: string): Promise<void> {
    const [written, shortForm] = [didOf(didOrKid), canonicalDid(didOrKid)];
    if (written !== shortForm) await this.#use((window) => window.add(shortForm, written));
  }

  recall(shortForm: string): Promise<string | undefined> {
    return this.#use((window) => window.get<string>(shortForm));
  }
}
