import { setTimeout as sleep } from 'node:timers/promises';
import { redisKeys } from './names.ts';
import type { Client } from './redis/client.ts';
import { StoreError } from './redis/connection.ts';
import { loadScript } from './scripts.ts';

/** The version of the layout in `lua/layout.lua` and `names.ts`. */
export const FORMAT_VERSION = 1;

const writeMeta = loadScript('write-meta');

/** Returns the secrets that all nodes share, after storing the offered ones if this Redis has none. */
export async function agreeOnSecrets(client: Client, offer: () => string, replicas: number): Promise<string> {
  let [format, secrets] = await client.command(redisKeys.meta, (redis) =>
    redis.hmget(redisKeys.meta, 'format', 'secrets'),
  );
  if (!format) {
    const write = () => client.replicated<string[]>(writeMeta, [redisKeys.meta], [FORMAT_VERSION, offer()]);
    // On a new store the replicas may be only just attaching.
    [format, secrets] = await write()
      .catch(() => sleep(1000).then(write))
      .catch((refusal: Error) => {
        const advice = replicas > 0 ? `: attach ${replicas} replica(s), or lower RELAY_MIN_REPLICAS` : '';
        throw new StoreError(`The relay's keys could not be stored${advice} (${refusal.message})`);
      });
  }
  if (Number(format) !== FORMAT_VERSION || !secrets) {
    throw new StoreError(
      `Redis holds data of format ${format}, and this release reads format ${FORMAT_VERSION}: upgrade pickup-relay`,
      true,
    );
  }
  return secrets;
}
