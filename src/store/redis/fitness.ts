import type { Redis } from 'ioredis';
import { errorCode, pairs, StoreError } from './connection.ts';
import type { Address, Target } from './target.ts';

/** The settings without which Redis can lose a write that it has confirmed. */
export const DURABLE_SETTINGS = {
  'maxmemory-policy': 'noeviction',
  appendonly: 'yes',
  appendfsync: 'always',
  'no-appendfsync-on-rewrite': 'no',
};

const WAY_OUT = 'or set RELAY_ALLOW_VOLATILE_STORE=true to accept that';

export const infoField = (info: string, name: string) => new RegExp(`^${name}:(.*?)\r?$`, 'm').exec(info)?.[1];

/** Throws unless the server is a primary of the kind that the URL promised, and ready. */
export function checkServer(info: string, address: Address, mode: Target['mode']): void {
  const version = infoField(info, 'redis_version') ?? '0';
  const kind = infoField(info, 'redis_mode') ?? infoField(info, 'server_mode');
  if (Number.parseInt(version, 10) < 7) {
    throw new StoreError(`Redis at ${address} is version ${version}: use Redis 7.0 or later, or Valkey`, true);
  }
  if (mode === 'single' && (kind === 'cluster' || kind === 'sentinel')) {
    throw new StoreError(`Redis at ${address} runs in ${kind} mode: start RELAY_REDIS_URL with redis+${kind}://`, true);
  }
  if (infoField(info, 'role') !== 'master') {
    const cure = mode === 'single' ? 'point RELAY_REDIS_URL at the primary' : 'a failover has not finished';
    throw new StoreError(`Redis at ${address} is a replica: ${cure}`);
  }
  if (infoField(info, 'loading') === '1') throw new StillLoading(`Redis at ${address} is still loading its data`);
}

export class StillLoading extends StoreError {}

/** Throws, naming each setting, if the server could lose mail. */
export async function checkDurability(redis: Redis, address: Address): Promise<void> {
  const reply = await redis.call('CONFIG', 'GET', ...Object.keys(DURABLE_SETTINGS)).catch((error) => {
    if (!['ERR', 'NOPERM'].includes(errorCode(error))) throw error;
    throw new StoreError(
      `Redis at ${address} hides its settings and may lose mail: allow CONFIG GET, ${WAY_OUT}`,
      true,
    );
  });
  const settings = pairs(reply);
  const changes = Object.entries(DURABLE_SETTINGS)
    .filter(([name, value]) => settings[name] !== value)
    .map(([name, value]) => `"${name} ${value}" (it is ${settings[name] ?? 'not shown'})`);
  if (changes.length > 0) {
    throw new StoreError(`Redis at ${address} can lose mail: set ${changes.join(', ')}, ${WAY_OUT}`, true);
  }
}
