import { Refusal } from '../../core/problems.ts';
import { type Claim, overMemoryShare } from './budget.ts';
import { Gathering } from './gathering.ts';
import type { Payer } from './payer.ts';

/** The CPU time that each payer gets in one round. */
const QUANTUM_MS = 1;
/** After this long the event loop reads and writes again. What one slice sends to Redis goes in one write. */
const SLICE_MS = 20;
const LONG_STEP_MS = 10;
/** The most requests that run as one step, and the largest. */
const BATCH = { length: 128, bytes: 16 * 1024 };
/** A network rests after a long step only if another has been served this recently. */
const CONTENDED_MS = 1000;
/** A network is heavy if its requests take more than this on average, which is several times what a wallet's take. */
const HEAVY = { ms: 3, msPerByte: 20 / 2 ** 20 };
/** How long a request may wait for its turn before it is refused. The short wait needs others to be served meanwhile. */
const MAX_WAIT_MS = { heavy: 500, other: 10_000 };
/** A network starts no new request while the weights of its unfinished ones add up to this. */
export const MAX_WEIGHT = 1024;
/** About what it takes to read a small request and to write its answer. */
const TRANSPORT_MS = 0.1;
/** About how many requests a network's mean is taken over. */
const MEAN_WINDOW = 16;
/** Long enough for what has waited behind a large write to be stored and pushed. */
const GAP_MS = 30;
const FORGET_MS = 10_000;

interface Job {
  /** It is removed when the job is refused. */
  step: (() => unknown) | undefined;
  /** Time that it costs outside its step. */
  extraMs: number;
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

interface NewRequest extends Job {
  bytes: number;
  /** It is infinite for a payer that is never refused. */
  queuedAt: number;
  claim: Claim | undefined;
}

class AddressQueue {
  debtMs = 0;
  readonly requests: NewRequest[] = [];
  readonly continuations: Job[] = [];
}

class NetworkQueue {
  debtMs = 0;
  /** The running mean of what its requests take beyond the cost of their size. */
  meanMs = 0;
  weight = 0;
  /** How many pauses it is in. */
  rests = 0;
  readonly addresses = new Map<string | undefined, AddressQueue>();
  readonly withRequests = new Set<AddressQueue>();
  readonly withContinuations = new Set<AddressQueue>();

  /** The addresses that may run a job now. Work that has begun comes first, because finishing it frees memory. */
  get ready(): Set<AddressQueue> | undefined {
    if (this.rests > 0) return undefined;
    if (this.withContinuations.size > 0) return this.withContinuations;
    return this.withRequests.size > 0 && this.weight < MAX_WEIGHT ? this.withRequests : undefined;
  }
}

/**
 * Shares the CPU by deficit round robin over measured time: first among networks, then among a network's addresses.
 * A payer that is alone gets all of it.
 *
 * Invariant: one step runs at a time, so a step must never wait for I/O. The jobs of one address and kind run in order.
 */
export class Scheduler {
  readonly #networks = new Map<string | undefined, NetworkQueue>();
  readonly #ready = new Set<NetworkQueue>();
  readonly #gathering = new Gathering();
  /** It is `running` during a slice, and between two if work is left over. */
  #state: 'idle' | 'scheduled' | 'running' = 'idle';
  /** The network that was served last, and when. `otherAt` is when any other one was. */
  #last: { network?: NetworkQueue; at: number; otherAt: number } = { at: -Infinity, otherAt: -Infinity };
  #forgetAt = 0;

  /** Runs the first step of a request. It is refused if it has waited too long, or if its claim is cut off meanwhile. */
  startRequest<T>(payer: Payer, bytes: number, step: () => T | Promise<T>, claim?: Claim): Promise<T> {
    return new Promise((resolve, reject) => {
      const [network, address] = this.#queuesOf(payer);
      const queuedAt = payer ? performance.now() : Infinity;
      const request: NewRequest = { step, extraMs: TRANSPORT_MS, resolve, reject, bytes, queuedAt, claim };
      claim?.allowCut(() => {
        request.step = undefined;
        reject(overMemoryShare());
      });
      address.requests.push(request);
      const markReady = () => {
        if (address.requests.length > 0) network.withRequests.add(address);
        this.#update(network);
      };
      // A request that can join work under way gains nothing by waiting. A socket's next frame comes in that way.
      if (this.#state === 'running') markReady();
      else this.#gathering.admit(markReady);
    });
  }

  /** Runs a step of work that has been accepted already, such as encoding a reply. It is never refused. */
  continueWork<T>(payer: Payer, step: () => T | Promise<T>, extraMs = 0): Promise<T> {
    return new Promise((resolve, reject) => {
      const [network, address] = this.#queuesOf(payer);
      address.continuations.push({ step, extraMs, resolve, reject });
      network.withContinuations.add(address);
      this.#update(network);
    });
  }

  /** Charges time that was spent outside a step, and resolves in the payer's next turn. */
  charge(payer: Payer, ms: number): Promise<void> {
    return this.continueWork(payer, () => undefined, ms);
  }

  /**
   * Counts a request's work outside this process until it settles, so that one network cannot build a long queue in
   * Redis. A weight of 1 stands for about one small message.
   */
  async countInFlight<T>(payer: Payer, weight: number, work: Promise<T>): Promise<T> {
    if (!payer) return work;
    const [network] = this.#queuesOf(payer);
    // Others wait behind a large write, so only a network that is alone may overlap two, or leave no gap between them.
    const counted = Math.ceil(Math.min(weight, this.#isContended(network) ? MAX_WEIGHT : MAX_WEIGHT / 2));
    network.weight += counted;
    this.#update(network);
    try {
      return await work;
    } finally {
      network.weight -= counted;
      if (counted === MAX_WEIGHT) this.#rest(network, GAP_MS);
      this.#update(network);
    }
  }

  #queuesOf(payer: Payer): [NetworkQueue, AddressQueue] {
    const network = this.#networks.get(payer?.network) ?? new NetworkQueue();
    const address = network.addresses.get(payer?.address) ?? new AddressQueue();
    this.#networks.set(payer?.network, network);
    network.addresses.set(payer?.address, address);
    return [network, address];
  }

  #update(network: NetworkQueue): void {
    if (!network.ready) return void this.#ready.delete(network);
    this.#ready.add(network);
    if (this.#state !== 'idle') return;
    this.#state = 'scheduled';
    // All that has arrived in this iteration of the event loop is read first.
    setImmediate(() => this.#runSlice());
  }

  async #runSlice(): Promise<void> {
    this.#state = 'running';
    const results: [Job, unknown][] = [];
    const run = async (job: Job) => {
      if (isNewRequest(job)) job.claim?.forbidCut();
      try {
        if (job.step) results.push([job, await job.step()]);
      } catch (error) {
        job.reject(error);
      }
    };
    for (let leftMs = SLICE_MS; leftMs > 0; ) {
      const network = nextOf(this.#ready);
      const addresses = network?.ready;
      const address = addresses && nextOf(addresses);
      if (!network || !address) break;
      const jobs = addresses === network.withRequests ? address.requests : address.continuations;
      const batch = jobs.splice(0, batchLength(jobs));
      const [job] = batch as [Job];
      if (jobs.length === 0) addresses.delete(address);
      const startedAt = performance.now();
      const otherAt = this.#otherServedAt(network);
      this.#last = { network, at: startedAt, otherAt };
      if (isNewRequest(job)) refuseIfLate(job, startedAt, otherAt > job.queuedAt && network.meanMs > HEAVY.ms);
      await (batch.length === 1 ? run(job) : Promise.all(batch.map(run)));
      const tookMs = performance.now() - startedAt + job.extraMs;
      if (isNewRequest(job) && job.step) {
        network.meanMs += (tookMs - job.bytes * HEAVY.msPerByte - network.meanMs) / MEAN_WINDOW;
      }
      network.debtMs += tookMs;
      address.debtMs += tookMs;
      leftMs -= tookMs;
      if (tookMs > LONG_STEP_MS * batch.length && this.#isContended(network)) this.#rest(network, tookMs);
      this.#update(network);
    }
    // The results are handed over together, so that what follows a step is never measured as part of the next one.
    for (const [job, result] of results) job.resolve(result);
    this.#forgetIdle();
    if (this.#ready.size > 0) setImmediate(() => this.#runSlice());
    else this.#state = 'idle';
  }

  #otherServedAt(network: NetworkQueue): number {
    return this.#last.network === network ? this.#last.otherAt : this.#last.at;
  }

  #isContended(network: NetworkQueue): boolean {
    return performance.now() - this.#otherServedAt(network) < CONTENDED_MS;
  }

  /** A message needs several iterations of the event loop. Without a pause, a long step would fall into each of them. */
  #rest(network: NetworkQueue, ms: number): void {
    network.rests++;
    const resume = () => {
      network.rests--;
      this.#update(network);
    };
    // The pause starts once the step's writes have been made.
    setImmediate(() => setTimeout(resume, ms));
  }

  #forgetIdle(): void {
    if (performance.now() < this.#forgetAt) return;
    this.#forgetAt = performance.now() + FORGET_MS;
    for (const [name, network] of this.#networks) {
      for (const [address, { requests, continuations }] of network.addresses) {
        if (requests.length + continuations.length === 0) network.addresses.delete(address);
      }
      if (network.addresses.size + network.weight + network.rests === 0) this.#networks.delete(name);
    }
  }
}

const isNewRequest = (job: Job): job is NewRequest => 'queuedAt' in job;

/**
 * Requests that nobody pays for need not be timed one by one. They pass each stage of their steps together, which keeps
 * that stage's code in the processor's cache.
 */
function batchLength(jobs: Job[]): number {
  const mayJoin = (job?: Job) => job && isNewRequest(job) && job.queuedAt === Infinity && job.bytes <= BATCH.bytes;
  let length = 0;
  while (length < BATCH.length && mayJoin(jobs[length])) length++;
  return length || 1;
}

function refuseIfLate(request: NewRequest, now: number, isHeavy: boolean): void {
  if (now - request.queuedAt <= (isHeavy ? MAX_WAIT_MS.heavy : MAX_WAIT_MS.other)) return;
  request.step = undefined;
  request.reject(new Refusal('rate-limited', 'This address has more requests waiting than its share allows'));
}

/** The first member that owes no time. Each one that does is credited with a quantum and goes to the back. */
function nextOf<T extends { debtMs: number }>(members: Set<T>): T | undefined {
  for (const member of members) {
    if (member.debtMs <= 0) return member;
    member.debtMs -= QUANTUM_MS;
    members.delete(member);
    members.add(member);
  }
  return undefined;
}
