import { Level } from 'level';
import { type Connection, createAgent } from '../../../src/agent/index.ts';

// Compiled, never run.
export async function program(connection: Connection) {
  await connection.send('content', 'create', [{ text: 'hello' }]);
  // @ts-expect-error: no such type
  await connection.send('chat', 'create', []);
  // @ts-expect-error: an operation of another type
  await connection.send('content', 'invoke', []);

  const database = new Level<string, object>('folder', { valueEncoding: 'json' });
  await createAgent({ relay: '', storage: database.sublevel('agent') });
  await createAgent({
    relay: '',
    storage: database,
    handlers: {
      command: (_context, _connection, operation): 'invoke' | 'result' => operation,
      // @ts-expect-error: no such type
      chat: () => {},
    },
  });
}
