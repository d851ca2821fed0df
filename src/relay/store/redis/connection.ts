import { isIP } from 'node:net';
import { type ConnectionOptions, checkServerIdentity } from 'node:tls';
import { Redis } from 'ioredis';
import { errorCode } from '../../../core/error-code.ts';
import { type Credentials, hostOf, type RedisAddress, type RedisTls } from './target.ts';

/** How long Redis may leave a command unanswered before its connection is given up. */
const TIMEOUT_SECONDS = 4;

/** A reason that the store cannot be used, written for the operator. It never holds a command's arguments. */
export class StoreError extends Error {
  /** Whether trying again cannot help until somebody changes a setting. */
  readonly permanent: boolean;

  constructor(message: string, permanent = false) {
    super(message);
    this.permanent = permanent;
  }
}

/** The server is at work on something that will end by itself, so a start waits for it. */
export class NotReady extends StoreError {}

/** Whether Redis does not know a command, or does not allow it to our user. */
export const isRejected = (error: unknown) => ['ERR', 'NOPERM'].includes(errorCode(error));

export const infoField = (info: string, name: string) => new RegExp(`^${name}:(.*?)\r?$`, 'm').exec(info)?.[1];

function endpoint(address: RedisAddress, { tls }: Credentials) {
  if (address.startsWith('/')) return { path: address };
  const host = hostOf(address);
  return { host, port: Number(address.slice(host.length + 1)), tls: tls && tlsOptions(host, tls) };
}

/** Sentinel and Cluster announce IP addresses, which certificates seldom hold, so a name from the operator counts too. */
function tlsOptions(host: string, { names, loadContext }: RedisTls): ConnectionOptions {
  return {
    servername: isIP(host) ? names[0] : host,
    secureContext: loadContext?.(),
    checkServerIdentity: (_, certificate) =>
      names.some((name) => !checkServerIdentity(name, certificate))
        ? undefined
        : checkServerIdentity(host, certificate),
  };
}

function explain(address: RedisAddress, error: unknown, { setting = 'RELAY_REDIS_URL' }: Credentials): StoreError {
  const code = errorCode(error);
  const permanent = (fault: string, cure: string) =>
    new StoreError(`Redis at ${address} ${fault} (${code}): ${cure}`, true);
  if (code === 'NOAUTH' || code === 'WRONGPASS') {
    return permanent('refused the credentials', `correct ${setting}`);
  }
  if (/ALERT/.test(code)) {
    return permanent('refused the TLS handshake', 'set RELAY_REDIS_CERT_FILE to a client certificate that it trusts');
  }
  if (/ALTNAME/.test(code)) {
    return permanent('has a certificate for another name', 'put that name in RELAY_REDIS_URL or RELAY_REDIS_TLS_NAME');
  }
  if (/EXPIRED/.test(code)) return permanent('has an expired certificate', 'renew it');
  if (/CERT|SIGNATURE/.test(code)) return permanent('has an untrusted certificate', 'set RELAY_REDIS_CA_FILE');
  if (code === 'ERR')
    return permanent('refused the connection or its database', 'check maxclients and RELAY_REDIS_URL');
  return new StoreError(`Redis at ${address} does not answer (${code}): start it, or correct RELAY_REDIS_URL`);
}

/**
 * Opens a connection that is never reopened, queues nothing and resends nothing. So all commands on one `Redis`
 * object ran in order on one server, which is what lets a WAIT speak for the writes before it.
 */
export async function connect(address: RedisAddress, credentials: Credentials): Promise<Redis> {
  const redis = new Redis({
    ...endpoint(address, credentials),
    username: credentials.username,
    password: credentials.password,
    lazyConnect: true,
    retryStrategy: null,
    enableOfflineQueue: false,
    enableReadyCheck: false,
    autoResendUnfulfilledCommands: false,
    disableClientInfo: true,
    maintNotifications: 'disabled',
    disconnectTimeout: 0,
  });
  let failure: unknown;
  redis.on('error', (error) => {
    failure ??= error;
  });
  try {
    await within(redis, redis.connect());
    if (credentials.db) await within(redis, redis.select(credentials.db));
    return redis;
  } catch (error) {
    redis.disconnect();
    throw explain(address, failure ?? error, credentials);
  }
}

/** Ends the connection if an answer is late. It counts timer ticks, so a pause of this process is not blamed on Redis. */
export function within<T>(redis: Redis, answer: Promise<T>, seconds = TIMEOUT_SECONDS): Promise<T> {
  let ticks = 0;
  const timer = setInterval(() => {
    if (++ticks === 4) redis.disconnect();
  }, seconds * 250);
  return answer.finally(() => clearInterval(timer));
}

/** Holds back this tick's commands, so that they leave in one write and Redis syncs them together. */
export function gather(redis: Redis): void {
  const { stream } = redis;
  if (stream.writableCorked) return;
  stream.cork();
  // The microtask runs after all the tick's callbacks, some of which send commands.
  process.nextTick(queueMicrotask, () => stream.uncork());
}

/** Turns a reply of names and values in turn into an object. */
export function pairs(reply: unknown): Record<string, string | undefined> {
  const list = reply as string[];
  return Object.fromEntries(list.flatMap((name, i) => (i % 2 === 0 ? [[name, list[i + 1]]] : [])));
}
