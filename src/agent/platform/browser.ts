import { Level } from 'level';
import { unresolvable } from '../../didcomm/errors.ts';
import { AgentError, messageOf } from '../errors.ts';
import { http } from '../relay/http.ts';
import { Latch } from '../timing.ts';
import type { OpenDatabase, Socket, SocketEvents } from './types.ts';

/** Long enough for a page that is being reloaded to let go. */
const LOCK_WAIT_MS = 3000;

export async function openDatabase(name: string): Promise<OpenDatabase> {
  const unlock = await lock(name);
  const database = new Level(name);
  try {
    await database.open();
  } catch (error) {
    unlock();
    throw error;
  }
  demandStrictDurability((database as unknown as { db: IDBDatabase }).db);
  return { database, close: () => database.close().finally(unlock) };
}

/** browser-level takes the default durability, under which a write may complete before it is on disk. */
function demandStrictDurability(indexedDb: IDBDatabase): void {
  const begin = indexedDb.transaction.bind(indexedDb);
  indexedDb.transaction = (stores, mode) => begin(stores, mode, { durability: 'strict' });
}

/** IndexedDB, unlike LevelDB, lets two tabs in at once, and they would overwrite each other's mail. */
function lock(name: string): Promise<() => void> {
  if (!navigator.locks) {
    throw new AgentError('storage-failed', 'Storage cannot be locked here: serve the page over HTTPS or on localhost');
  }
  return new Promise((resolve, reject) => {
    const hold = () => new Promise<void>((unlock) => resolve(unlock));
    navigator.locks
      .request(`pickup-relay:${name}`, { signal: AbortSignal.timeout(LOCK_WAIT_MS) }, hold)
      .catch((cause) => reject(new AgentError('storage-locked', `Another agent is using the storage ${name}`, cause)));
  });
}

export function openSocket(url: string, events: SocketEvents): Socket {
  const socket = new WebSocket(url);
  socket.onopen = events.open;
  socket.onmessage = (event) => events.frame(event.data);
  socket.onclose = (event) => events.close(event.code);
  return { send: (text) => socket.send(text), drop: () => socket.close() };
}

/** The browser's own rules for cross-origin requests guard this one. */
export async function fetchDidDocument(url: URL): Promise<string> {
  const reply = await http(url.href, {}, new Latch()).catch((error) => {
    throw unresolvable(messageOf(error));
  });
  if (reply.status !== 200) throw unresolvable(`The did:web document could not be fetched: status ${reply.status}.`);
  return reply.text;
}
