import { statfsSync } from 'node:fs';
import type { Client } from './redis/client.ts';
import type { Memory } from './redis/link.ts';

const DISK_CHECK_MS = 50;
const DISK_RESERVE = 256 * 1024 * 1024;

export interface RoomOptions {
  /** The part of `maxmemory` that is kept for accounts with little mail. */
  memoryReserve: number;
  /** The private Redis's folder, and the bytes to keep free there. */
  disk?: { path: string; reserve: number | undefined } | undefined;
}

export type RoomLeft = 'plenty' | 'reserve' | 'none';

/** How much room the store has for new data. Delivery and acknowledgement never depend on it. */
export class Room {
  readonly #client: Client;
  readonly #options: RoomOptions;
  #diskSpare = Number.POSITIVE_INFINITY;
  #diskCheckedAt = Number.NEGATIVE_INFINITY;

  constructor(client: Client, options: RoomOptions) {
    this.#client = client;
    this.#options = options;
  }

  /** The room on the primary that holds a key. */
  at(key: string): RoomLeft {
    return this.given(this.#client.memory(key));
  }

  given(memory: Memory | undefined): RoomLeft {
    const { used = 0, limit = 0 } = memory ?? {};
    // Redis exits when it cannot append to its log, and needs space for a copy of its data to compact it.
    if (this.#spareOnDisk() < used || (limit > 0 && used >= limit)) return 'none';
    return limit > 0 && used > limit * (1 - this.#options.memoryReserve) ? 'reserve' : 'plenty';
  }

  #spareOnDisk(): number {
    const { disk } = this.#options;
    if (!disk || performance.now() - this.#diskCheckedAt < DISK_CHECK_MS) return this.#diskSpare;
    this.#diskCheckedAt = performance.now();
    try {
      const { bavail, blocks, bsize } = statfsSync(disk.path);
      this.#diskSpare = bavail * bsize - (disk.reserve ?? Math.min(DISK_RESERVE, (blocks * bsize) / 4));
    } catch {
      // The folder is gone, so what Redis writes there would not outlive it.
      this.#diskSpare = -1;
    }
    return this.#diskSpare;
  }
}
