import type { Emit } from '../operator/events.ts';
import { createLog, type Log } from './log.ts';
import { startNode } from './node.ts';
import { parseSettings, type RelayOptions, type Settings } from './settings.ts';
import { openStore, type PrivatePlace, startPrivateRedis } from './storage.ts';
import { Teardown } from './teardown.ts';

export interface Relay {
  /** Reaches the public port from this machine, such as `http://127.0.0.1:8080`. */
  url: string;
  /** What agents are told to connect to. */
  publicUrl: string;
  /** The relay's did:peer:2. */
  did: string;
  /** Finishes what is in flight, closes sockets with 1012 and stops the private Redis. */
  close(): Promise<void>;
}

/** Starts a relay in this process. The environment is not read. */
export async function createRelay(options: RelayOptions = {}): Promise<Relay> {
  const settings = parseSettings(options);
  return startRelay(settings, createLog(settings.logLevel));
}

export function startRelay(settings: Settings, log: Log): Promise<Relay> {
  return Teardown.start(async (teardown) => {
    const redis = await startPrivateRedis(settings, log);
    teardown.add(() => redis?.stop());
    const addresses = await serve(settings, redis?.folder, log, teardown);
    log.info(addresses, 'listening');
    return addresses;
  });
}

/** Opens the store and serves the public port, as the only process or as one worker. */
export async function serve(settings: Settings, place: PrivatePlace | undefined, log: Log, teardown: Teardown) {
  const emit: Emit = (event) => log.info(event);
  const store = await openStore(settings, place, log, emit);
  teardown.add(() => store.close());
  const { url, publicUrl, did, close } = await startNode(settings, store, log, emit);
  teardown.add(close);
  return { url, publicUrl, did };
}
