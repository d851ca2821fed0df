import type { RedisClient, ScriptArgs, ScriptKeys } from './client.ts';
import type { Script } from './script.ts';

/** The most that the calls of one run may have together, so that it never holds Redis for long. */
const MAX_RUN = { args: 2000, characters: 1024 * 1024 };

interface ScriptCall {
  keys: ScriptKeys;
  args: ScriptArgs;
  resolve(reply: number[]): void;
  reject(refusal: unknown): void;
}

interface CombinedScriptOptions {
  /** The arguments that come before those of the calls. */
  sharedArgs: ScriptArgs;
  /** Whether a call resolves only once its writes are on the replicas too. */
  replicated: boolean;
}

/**
 * Runs a script that includes `each-account.lua`. Where all accounts are on one server, the calls of one tick share one
 * run, which costs both sides less than a run for each. Invariant: calls run in order, and each fails by itself
 * unless the whole run does.
 */
export class CombinedScript {
  readonly #client: RedisClient;
  readonly #script: Script;
  readonly #options: CombinedScriptOptions;
  #calls: ScriptCall[] = [];

  constructor(client: RedisClient, script: Script, options: CombinedScriptOptions) {
    this.#client = client;
    this.#script = script;
    this.#options = options;
  }

  /** The first key is the account's hash. */
  call(keys: ScriptKeys, args: ScriptArgs): Promise<number[]> {
    return new Promise((resolve, reject) => {
      if (this.#calls.push({ keys, args, resolve, reject }) === 1) process.nextTick(() => this.#flush());
    });
  }

  #flush(): void {
    const calls = this.#calls;
    this.#calls = [];
    while (calls.length > 0) this.#run(calls.splice(0, this.#client.mayBeSharded ? 1 : runLength(calls)));
  }

  async #run(calls: ScriptCall[]): Promise<void> {
    const [client, script, { sharedArgs, replicated }] = [this.#client, this.#script, this.#options];
    const [keys, args]: [string[], ScriptArgs] = [[], [...sharedArgs]];
    for (const call of calls) {
      keys.push(...call.keys);
      args.push(call.keys[0], call.args.length, ...call.args);
    }
    try {
      const replies = await client[replicated ? 'replicated' : 'script']<unknown[]>(script, keys as ScriptKeys, args);
      for (const [i, { resolve, reject }] of calls.entries()) {
        const reply = replies[i];
        if (Array.isArray(reply)) resolve(reply);
        else reject(client.refusalOf(String(reply), script.name));
      }
    } catch (refusal) {
      for (const { reject } of calls) reject(refusal);
    }
  }
}

/** How many of the first calls share a run, which is at least one. */
function runLength(calls: ScriptCall[]): number {
  let [args, characters] = [0, 0];
  const over = calls.findIndex((call) => {
    args += call.args.length;
    for (const arg of call.args) characters += typeof arg === 'number' ? 0 : arg.length;
    return args > MAX_RUN.args || characters > MAX_RUN.characters;
  });
  return over === -1 ? calls.length : Math.max(over, 1);
}
