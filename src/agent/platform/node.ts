import { mkdir } from 'node:fs/promises';
import { Level } from 'level';
import { WebSocket } from 'ws';
import type { OpenDatabase, Socket, SocketEvents } from './types.ts';

export { guardedFetch as fetchDidDocument } from '../../didcomm/web-fetch.ts';

export async function openDatabase(folder: string): Promise<OpenDatabase> {
  await mkdir(folder, { recursive: true, mode: 0o700 });
  const database = new Level(folder);
  await database.open();
  return {
    database,
    // A failed write can leave half a record in LevelDB's log, and what follows it would be lost at the next
    // start. Opening begins a new log.
    recover: () => database.close().then(() => database.open()),
    close: () => database.close(),
  };
}

const ABNORMAL_CLOSURE = 1006;

export function openSocket(url: string, events: SocketEvents): Socket {
  const socket = new WebSocket(url, { perMessageDeflate: false });
  socket.on('open', events.open);
  socket.on('message', (data) => events.frame(data.toString()));
  socket.on('error', () => events.close(ABNORMAL_CLOSURE));
  socket.on('close', events.close);
  return { send: (text) => socket.send(text), drop: () => socket.terminate() };
}
