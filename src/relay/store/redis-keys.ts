import type { PushService } from '../../core/events.ts';
import type { AccountId, KeyId } from '../../core/ids.ts';

const account = (id: AccountId) => `pr:{${id}}`;

/** Every key and channel in Redis. An account's keys share a hash tag, and so one Cluster slot. */
export const redisKeys = {
  meta: 'pr:meta',
  route: (key: KeyId) => `pr:route:${key}`,
  /** The account's hash. Its notification channel has the same name. */
  account,
  stream: (id: AccountId, key: KeyId) => `${account(id)}:q:${key}`,
  index: (id: AccountId) => `${account(id)}:index`,
  /** The duplicate window: its current and its previous generation, and the sorted set of format 1. */
  window: (id: AccountId) => [':seen:0', ':seen:1', ':seen'].map((end) => account(id) + end),
  recipients: (id: AccountId) => `${account(id)}:recipients`,
  requests: (id: AccountId) => `${account(id)}:requests`,
  any: 'pr:*',
  anyAccount: 'pr:{*}',
  anyIndex: 'pr:{*}:index',
  wakeUps: (service: PushService) => `pr:wake-ups:${service}`,
  deleting: 'pr:deleting',
  compaction: 'pr:compaction',
  lease: (job: string) => `pr:lease:${job}`,

  // The rest is kept for the operator, and no message depends on it.
  outcomes: (id: AccountId) => `${account(id)}:outcomes`,
  keyUse: 'pr:key-use',
  queues: 'pr:queues:{q}',
  deepest: 'pr:queues:{q}:deepest',
  oldest: 'pr:queues:{q}:oldest',
  offered: 'pr:queues:{q}:offered',
  largest: 'pr:accounts:{q}:largest',
  idle: 'pr:accounts:{q}:idle',
  blocked: 'pr:accounts:{q}:blocked',
  webhookState: 'pr:webhook:{w}',
  webhookEvents: 'pr:webhook:{w}:events',
  /** Channels ignore the database number, so they carry a name for the fleet. */
  channel: (fleet: string, topic: string) => `pr:operator:${fleet}:${topic}`,
  /** A `store` command listens on this channel while it works on a database. */
  copyLock: (db: number) => `pr:copy:${db}`,
};

/** What a script must declare in order to include `usage.lua`. */
export const usageKeys = (id: AccountId) => [...redisKeys.window(id), redisKeys.requests(id)];

export const accountOfRedisKey = (name: string) => name.slice(name.indexOf('{') + 1, name.indexOf('}')) as AccountId;
export const isAccountKey = (name: string) => /^pr:\{\w+\}$/.test(name);

export function parseStreamKey(name: string) {
  const [, account, key] = /^pr:\{(\w+)\}:q:(.+)$/.exec(name) ?? [];
  return key ? { account: account as AccountId, key: key as KeyId } : undefined;
}
