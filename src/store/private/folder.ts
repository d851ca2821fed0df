import { chmod, mkdir, mkdtemp, rm, symlink } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { Level } from 'level';
import { errorCode, StoreError } from '../redis/connection.ts';

export const SOCKET_NAME = 'redis.sock';
/** macOS allows a socket's path 104 bytes, Linux 108. */
const MAX_SOCKET_PATH = 100;

export interface DataFolder {
  path: string;
  socketPath: string;
  release(): Promise<void>;
}

/** Takes the private Redis's folder for this process alone. */
export async function takeFolder(dataDir: string): Promise<DataFolder> {
  const path = resolve(dataDir);
  try {
    await mkdir(path, { recursive: true, mode: 0o700 });
    await chmod(path, 0o700);
  } catch (error) {
    throw new StoreError(`Cannot use ${path} (${errorCode(error)}): set RELAY_DATA_DIR to a folder that you own`);
  }
  const lock = await lockFolder(path);
  const shortcut =
    Buffer.byteLength(join(path, SOCKET_NAME)) > MAX_SOCKET_PATH && (await mkdtemp('/tmp/pickup-relay-'));
  if (shortcut) await symlink(path, join(shortcut, 'data'));
  return {
    path,
    socketPath: join(shortcut ? join(shortcut, 'data') : path, SOCKET_NAME),
    async release() {
      if (shortcut) await rm(shortcut, { recursive: true, force: true });
      await lock.close();
    },
  };
}

/** Node has no file lock. An empty LevelDB gives one that the system lifts however its holder dies. */
async function lockFolder(path: string): Promise<Level> {
  const lock = new Level(join(path, 'lock'));
  try {
    await lock.open();
    return lock;
  } catch (error) {
    const code = errorCode((error as Error).cause);
    if (code !== 'LEVEL_LOCKED')
      throw new StoreError(`Cannot write to ${path} (${code}): check RELAY_DATA_DIR and its disk`);
    throw new StoreError(`Another relay is using ${path}: stop it, or set RELAY_DATA_DIR to another folder`);
  }
}
