import { once } from 'node:events';
import type { Server } from 'node:http';
import { type AddressInfo, isIPv6 } from 'node:net';
import { errorCode } from '../store/redis/connection.ts';

/** Room for a whole fleet of agents that come back at once. */
const BACKLOG = 4096;
const LOOPBACK_OF: Record<string, string> = { '0.0.0.0': '127.0.0.1', '::': '::1' };

/** Listens, and returns the URL that reaches the server from this machine. `prefix` starts its settings' names. */
export async function listen(server: Server, host: string, port: number, prefix: string): Promise<string> {
  const address = host.replace(/^\[(.*)\]$/, '$1');
  try {
    await once(server.listen({ host: address, port, backlog: BACKLOG }), 'listening');
  } catch (error) {
    const code = errorCode(error);
    if (code === 'EADDRINUSE') throw new Error(`Port ${port} is in use: stop what holds it, or set ${prefix}_PORT`);
    const setting = code === 'EACCES' ? 'PORT' : 'HOST';
    throw new Error(`Cannot listen on ${host}:${port} (${code}): change ${prefix}_${setting}`);
  }
  const reachable = LOOPBACK_OF[address] ?? address;
  return `http://${isIPv6(reachable) ? `[${reachable}]` : reachable}:${(server.address() as AddressInfo).port}`;
}
