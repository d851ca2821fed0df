import { setTimeout as sleep } from 'node:timers/promises';
import type { Redis } from 'ioredis';
import { errorCode } from '../../../core/error-code.ts';
import { type ProblemCode, Refusal } from '../../../core/problems.ts';
import type { Memory, PrimaryLink, RedisCommand } from './link.ts';
import type { Primaries } from './primaries.ts';
import type { Script } from './script.ts';

const RETRY_FOR_MS = 2000;
const RETRY_MS = 25;

/** Errors after which the command is known not to have run. */
const NOT_RUN = ['MOVED', 'TRYAGAIN', 'CLUSTERDOWN', 'LOADING', 'READONLY'];

/** Errors that report a passing state of the server. Any other error from Redis is a fault in our code or data. */
const UNAVAILABLE = /^(BUSY|MISCONF|NOREPLICAS|MASTERDOWN|UNBLOCKED|ASK|NOSCRIPT)\b|^ERR Script attempted .* cluster/;

/** A script has found that an account's keys disagree with each other, and has changed nothing. */
export class Inconsistent extends Refusal {
  constructor() {
    super('store-unavailable');
  }
}

/** The first key decides which primary runs the script. */
export type ScriptKeys = [string, ...string[]];
export type ScriptArgs = (string | number | Buffer)[];

/**
 * Runs commands on the primary that holds their key. A command is sent again only when Redis has said that it did
 * not run. Every failure leaves as a `Refusal`, which holds nothing of the command.
 */
export class RedisClient {
  readonly #primaries: Primaries;
  readonly #warn: (reason: string) => void;

  /** `warn` is told of each error that Redis answers, without the command's arguments. */
  constructor(primaries: Primaries, warn: (reason: string) => void) {
    this.#primaries = primaries;
    this.#warn = warn;
  }

  /** Whether two accounts may be on different servers, so that no script may touch both. */
  get mayBeSharded(): boolean {
    return this.#primaries.mayBeSharded;
  }

  /** Runs one plain command. */
  command<T>(key: string, command: RedisCommand<T>): Promise<T> {
    return this.#run(key, command, false, 'a command');
  }

  script<T>(script: Script, keys: ScriptKeys, args: ScriptArgs = []): Promise<T> {
    return this.#run(keys[0], evaluate(script, keys, args), false, script.name);
  }

  /** Like `script`, but resolves only once the script's writes are on the replicas too. */
  replicated<T>(script: Script, keys: ScriptKeys, args: ScriptArgs = []): Promise<T> {
    return this.#run(keys[0], evaluate(script, keys, args), true, script.name);
  }

  /** Like `script`, but the strings in the reply are buffers. */
  binary<T>(script: Script, keys: ScriptKeys, args: ScriptArgs = []): Promise<T> {
    const attempt: Attempt<unknown> = (redis, unknownScript) =>
      redis.callBuffer(
        unknownScript ? 'EVAL' : 'EVALSHA',
        unknownScript ? script.source : script.sha,
        keys.length,
        ...keys,
        ...args,
      );
    return this.#run(keys[0], attempt as Attempt<T>, false, script.name);
  }

  /** The memory of the primary that holds this key, if it is linked. */
  memory(key: string): Memory | undefined {
    return this.#primaries.link(this.#primaries.ownerOf(key))?.memory;
  }

  /** Walks the matching keys of every primary, a page at a time. If one is down, it fails after walking the others. */
  async *scan(pattern: string): AsyncGenerator<string[]> {
    const linked = this.#primaries.addresses.filter((address) => this.#primaries.link(address));
    const isWhole = linked.length === this.#primaries.addresses.length;
    for (const address of linked) {
      let cursor = '0';
      do {
        const link = this.#primaries.link(address);
        const scanning = link?.run((redis) => redis.scan(cursor, 'MATCH', pattern, 'COUNT', 1000));
        const page = await scanning?.catch((error) => this.#refuse(error, 'SCAN'));
        if (!page) throw new Refusal('store-unavailable');
        cursor = page[0];
        yield page[1];
      } while (cursor !== '0');
    }
    if (!isWhole) throw new Refusal('store-unavailable');
  }

  /** What the text of an error from Redis means to a client. `name` is the command or script, for the operator. */
  refusalOf(text: string, name: string): Refusal {
    const code = /^[A-Z]{3,}\b/.exec(text)?.[0] ?? 'ERR';
    if (code === 'REFUSED') return new Refusal(text.split(' ')[1] as ProblemCode);
    if (code === 'INCONSISTENT') return new Inconsistent();
    if (code === 'OOM') return new Refusal('store-full');
    if (/^(ERR )?CROSSSLOT\b/.test(text)) {
      this.#warn('Redis has several shards behind one address (CROSSSLOT): set RELAY_MANAGED_STORE=true');
      return new Refusal('store-unavailable');
    }
    if (UNAVAILABLE.test(text)) {
      this.#warn(`Redis is turning commands away (${code})`);
      return new Refusal('store-unavailable');
    }
    const line = /user_script:(\d+)/.exec(text)?.[1];
    this.#warn(`internal error: Redis answered ${code} to ${name}${line ? `, at line ${line} of the script` : ''}`);
    return new Refusal('internal');
  }

  async #run<T>(key: string, command: Attempt<T>, replicated: boolean, name: string): Promise<T> {
    const primaries = this.#primaries;
    const started = performance.now();
    let unknownScript = false;
    let asked: PrimaryLink | undefined;
    const send = (redis: Redis) =>
      asked
        ? Promise.all([redis.asking(), command(redis, unknownScript)]).then(([, reply]) => reply)
        : command(redis, unknownScript);

    for (;;) {
      const link = asked ?? primaries.link(primaries.ownerOf(key));
      try {
        if (link) return await (replicated ? link.runReplicated(send) : link.run(send));
      } catch (error) {
        const code = errorCode(error);
        if (code === 'NOSCRIPT' && !unknownScript) {
          unknownScript = true;
          continue;
        }
        if (code === 'ASK' && !asked) {
          asked = await primaries.reach((error as Error).message.split(' ')[2] ?? '');
          if (asked) continue;
        } else if (!NOT_RUN.includes(code)) this.#refuse(error, name);
        if (code === 'MOVED') await primaries.discover().catch((failure) => this.#refuse(failure, name));
        asked = undefined;
      }
      // A command waits for a short outage to end. Once an outage has lasted longer, new commands fail at once.
      const since = Math.min(started, primaries.downSince(primaries.ownerOf(key)) ?? started);
      if (performance.now() - since > RETRY_FOR_MS) throw new Refusal('store-unavailable');
      await sleep(RETRY_MS);
    }
  }

  #refuse(error: unknown, name: string): never {
    const isReply = error instanceof Error && error.name === 'ReplyError';
    throw isReply ? this.refusalOf(error.message, name) : new Refusal('store-unavailable');
  }
}

type Attempt<T> = (redis: Redis, unknownScript: boolean) => Promise<T>;

function evaluate<T>(script: Script, keys: string[], args: ScriptArgs): Attempt<T> {
  return (redis, unknownScript) =>
    (unknownScript
      ? redis.eval(script.source, keys.length, ...keys, ...args)
      : redis.evalsha(script.sha, keys.length, ...keys, ...args)) as Promise<T>;
}
