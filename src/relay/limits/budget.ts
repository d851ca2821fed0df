import { Refusal } from '../../core/problems.ts';
import type { Payer } from './payer.ts';

/** A network may hold this many times what it leaves free, so the first takes at most three quarters. */
const TIMES_FREE = 3;
/** The part of a budget that one account's claims may hold, unless it has only one. */
const ACCOUNT_PART = 1 / 8;
/** A holder is cut off only for one that would hold less than half as much, so equals never cut each other off. */
const TIMES_LARGER = 2;

/** The holders of a claim from the outside in: network, address and account, where it has them, and then itself. */
type HolderPath = (string | Claim)[];

/** The bytes of a network, an address, an account or a single claim, and the holders within it. */
class BudgetHolder {
  bytes = 0;
  /** A single claim has none. */
  parts: Map<unknown, BudgetHolder> | undefined;
}

/**
 * Bytes that may be held in memory at once. When they run short, a much larger holder is cut off before the newcomer
 * is refused. Invariant: each holder's bytes are the sum of the claims within it.
 */
export class Budget {
  readonly #total: number;
  readonly #graceMs: number;
  readonly #all = new BudgetHolder();

  /** A claim can be cut off once it has waited on its peer for `graceMs`. */
  constructor(total: number, graceMs = 0) {
    this.#total = Math.floor(total);
    this.#graceMs = graceMs;
  }

  /** The largest claim that can ever be allowed. */
  get largest(): number {
    return Math.floor((this.#total * TIMES_FREE) / (TIMES_FREE + 1));
  }

  get isOverdrawn(): boolean {
    return this.#all.bytes > this.#total;
  }

  /** The bytes that the first `depth` names of a path hold together. */
  held(path: HolderPath, depth: number): number {
    let holder: BudgetHolder | undefined = this.#all;
    for (let at = 0; at < depth; at++) holder = holder?.parts?.get(path[at]);
    return holder?.bytes ?? 0;
  }

  fits(path: HolderPath, growth: number): boolean {
    return this.held(path, 1) + growth <= TIMES_FREE * (this.#total - this.#all.bytes - growth);
  }

  fitsAccount(path: HolderPath, from: number, to: number): boolean {
    const others = this.held(path, path.length - 1) - from;
    return others === 0 || others + to <= this.#total * ACCOUNT_PART;
  }

  /** The claim to cut off, if any, for the holder at `path`, which wants `growth` more bytes. */
  victimFor(path: HolderPath, growth: number): Claim | undefined {
    let holder: BudgetHolder | undefined = this.#all;
    for (const name of path) {
      const own: BudgetHolder | undefined = holder?.parts?.get(name);
      const leastBytes = ((own?.bytes ?? 0) + growth) * TIMES_LARGER;
      const larger = [...(holder?.parts ?? [])].filter(([, { bytes }]) => bytes > leastBytes);
      for (const part of larger.sort(([, a], [, b]) => b.bytes - a.bytes)) {
        const victim = this.#costliest(...part, performance.now());
        if (victim) return victim.claim;
      }
      holder = own;
    }
    return undefined;
  }

  record(path: HolderPath, change: number): void {
    let holder = this.#all;
    holder.bytes += change;
    for (const name of path) {
      holder.parts ??= new Map();
      const part = holder.parts.get(name) ?? new BudgetHolder();
      part.bytes += change;
      if (part.bytes === 0) return void holder.parts.delete(name);
      holder.parts.set(name, part);
      holder = part;
    }
  }

  /** Among the claims that can be cut off, the one with the most bytes held for the longest time. */
  #costliest(name: unknown, holder: BudgetHolder, now: number): { claim: Claim; cost: number } | undefined {
    if (name instanceof Claim) {
      const waitedMs = now - name.waitingSince;
      return waitedMs >= this.#graceMs ? { claim: name, cost: holder.bytes * waitedMs } : undefined;
    }
    let costliest: { claim: Claim; cost: number } | undefined;
    for (const part of holder.parts ?? []) {
      const found = this.#costliest(...part, now);
      if (found && found.cost >= (costliest?.cost ?? 0)) costliest = found;
    }
    return costliest;
  }
}

/** One request's or one socket's part of a budget. */
export class Claim {
  /** Since when it has waited for its peer or for its turn. It cannot be cut off while this is infinite. */
  waitingSince = Infinity;
  readonly #budget: Budget;
  readonly #path: HolderPath;
  readonly #hasAccount: boolean;
  #bytes = 0;
  #onCut: (() => void) | undefined;

  constructor(budget: Budget, payer: Payer, account?: string) {
    this.#budget = budget;
    const outer: HolderPath = payer ? [payer.network, payer.address] : [];
    // A push would leave room for sixteen more items, and each idle socket has two claims.
    this.#path = outer.concat(account ? [account, this] : [this]);
    this.#hasAccount = account !== undefined;
  }

  get mayBeCut(): boolean {
    return this.#onCut !== undefined;
  }

  /** From now on the claim is waiting, and can be cut off. `onCut` must drop what it covers. */
  allowCut(onCut: () => void): void {
    this.#onCut = onCut;
    this.waitingSince = performance.now();
  }

  forbidCut(): void {
    this.#onCut = undefined;
    this.waitingSince = Infinity;
  }

  /** Changes the claim if that many bytes are free. */
  resizeIfFree(bytes: number): boolean {
    const growth = bytes - this.#bytes;
    if (growth > 0 && !(this.#fitsAccount(bytes) && this.#budget.fits(this.#path, growth))) return false;
    this.set(bytes);
    return true;
  }

  /** Changes the claim, and cuts off larger holders if that is needed. `expected` is the size that it will grow to. */
  resize(bytes: number, expected = bytes): boolean {
    while (!this.resizeIfFree(bytes)) {
      // The claims of one account do not cut each other off.
      const holders = this.#hasAccount ? this.#path.slice(0, -1) : this.#path;
      const victim =
        this.#fitsAccount(bytes) && this.#budget.victimFor(holders, Math.max(bytes, expected) - this.#bytes);
      if (!victim) return false;
      victim.#cut();
    }
    return true;
  }

  /** Like `resize`, but capped at the largest claim, so that a message stored under a larger budget can still be sent. */
  resizeCapped(bytes: number): boolean {
    return this.resize(Math.min(bytes, this.#budget.largest));
  }

  /** Records memory that is already in use. */
  set(bytes: number): void {
    if (bytes !== this.#bytes) this.#budget.record(this.#path, bytes - this.#bytes);
    this.#bytes = bytes;
  }

  release(): void {
    this.set(0);
    this.forbidCut();
  }

  /** Why the claim could not grow: its holder has other claims, or the process is short of memory. */
  refusal(): Refusal {
    return this.#budget.held(this.#path, 1) > this.#bytes ? overMemoryShare() : new Refusal('busy');
  }

  #fitsAccount(bytes: number): boolean {
    return !this.#hasAccount || this.#budget.fitsAccount(this.#path, this.#bytes, bytes);
  }

  #cut(): void {
    const onCut = this.#onCut;
    this.release();
    onCut?.();
  }
}

export const overMemoryShare = () => new Refusal('rate-limited', 'This client holds more than its share of memory');
