import { openDatabase } from '#platform';
import { AgentError, agentClosed, messageOf } from '../errors.ts';
import { randomId } from '../ids.ts';
import type { Change, Database, OpenDatabase } from '../platform/types.ts';
import { Transaction } from './transaction.ts';

const FORMAT_VERSION = 1;
const LAST_WRITE = 'last-write';
const TEXT = { keyEncoding: 'utf8', valueEncoding: 'utf8' };

/**
 * The agent's JSON records. Invariant: operations run one at a time in the order of the calls, and a
 * transaction resolves only after a synced write.
 */
export class Store {
  readonly #open: OpenDatabase;
  #last: Promise<unknown> = Promise.resolve();
  #failed: Transaction | undefined;
  #closed = false;

  private constructor(open: OpenDatabase) {
    this.#open = open;
  }

  /** A database that the app hands in is opened if need be, and stays the app's to close. */
  static async open(storage: string | Database): Promise<Store> {
    const opening = typeof storage === 'string' ? openDatabase(storage) : borrow(storage);
    const store = new Store(await opening.catch(throwStorageError));
    try {
      await store.transact(checkFormat);
    } catch (error) {
      await store.close();
      throw error;
    }
    return store;
  }

  get<T>(key: string): Promise<T | undefined> {
    return this.transact((transaction) => transaction.get<T>(key));
  }

  /** The keys under `prefix/`, in order and without the prefix. */
  async keys(prefix: string): Promise<string[]> {
    return (await this.#scan('keys', prefix)).map((key) => key.slice(prefix.length + 1));
  }

  async values<T>(prefix: string): Promise<T[]> {
    return (await this.#scan('values', prefix)).map((text) => JSON.parse(text));
  }

  /** `work` must not call the store: it would wait for itself. */
  transact<T>(work: (transaction: Transaction) => T | Promise<T>): Promise<T> {
    return this.#inTurn(async () => {
      const transaction = new Transaction((key) => this.#read(key));
      const result = await work(transaction);
      if (transaction.changes.size > 0) await this.#write(transaction);
      transaction.committed();
      return result;
    });
  }

  async close(): Promise<void> {
    this.#closed = true;
    await this.#last;
    await this.#open.close?.();
  }

  #scan(what: 'keys' | 'values', prefix: string): Promise<string[]> {
    const range = { ...TEXT, gt: `${prefix}/`, lt: `${prefix}0` };
    return this.#inTurn(() => this.#open.database[what](range).all().catch(throwStorageError) as Promise<string[]>);
  }

  /** Before abstract-level 2, `get` throws for a missing key. `getMany` never did. */
  async #read(key: string): Promise<string | undefined> {
    const [text] = await this.#open.database.getMany([key], TEXT).catch(throwStorageError);
    return text as string | undefined;
  }

  async #write(transaction: Transaction): Promise<void> {
    transaction.put(LAST_WRITE, randomId());
    const batch = [...transaction.changes].map(
      ([key, value]): Change => (value === undefined ? { type: 'del', key } : { type: 'put', key, value }),
    );
    try {
      await this.#open.database.batch(batch, { ...TEXT, sync: true });
    } catch (error) {
      this.#failed = transaction;
      throwStorageError(error);
    }
  }

  /** A write that failed while syncing may be there all the same, and then memory has to catch up with it. */
  async #recover(failed: Transaction): Promise<void> {
    await this.#open.recover?.().catch(throwStorageError);
    if ((await this.#read(LAST_WRITE)) === failed.changes.get(LAST_WRITE)) failed.committed();
    this.#failed = undefined;
  }

  #inTurn<T>(operation: () => Promise<T>): Promise<T> {
    if (this.#closed) return Promise.reject(agentClosed());
    const result = this.#last.then(async () => {
      if (this.#failed) await this.#recover(this.#failed);
      return operation();
    });
    this.#last = Promise.allSettled([result]);
    return result;
  }
}

/** The lock that a folder has by itself. Two agents on one database would overwrite each other's mail. */
const borrowed = new WeakSet<Database>();

async function borrow(database: Database): Promise<OpenDatabase> {
  await database.open();
  if (borrowed.has(database)) throw locked();
  borrowed.add(database);
  return { database, close: async () => void borrowed.delete(database) };
}

const locked = (cause?: unknown) => new AgentError('storage-locked', 'Another agent is using this storage', cause);

async function checkFormat(transaction: Transaction): Promise<void> {
  const version = await transaction.get<number>('format');
  if (version === undefined) transaction.put('format', FORMAT_VERSION);
  else if (version !== FORMAT_VERSION) {
    const problem = `The storage has format ${version}, and this version of pickup-relay reads format ${FORMAT_VERSION}`;
    throw new AgentError('storage-version', problem);
  }
}

function throwStorageError(error: unknown): never {
  if (error instanceof AgentError) throw error;
  const root = (error as Error).cause ?? error;
  const { code, name } = root as { code?: unknown; name?: string };
  if (code === 'LEVEL_LOCKED') throw locked(error);
  // LevelDB passes on the system's error as text only.
  const isFull = /no space|not enough space|quota|too large/i.test(`${name} ${messageOf(root)}`);
  if (isFull) throw new AgentError('storage-full', `The storage is full: ${messageOf(root)}`, error);
  throw new AgentError('storage-failed', `The storage failed: ${messageOf(root)}`, error);
}
