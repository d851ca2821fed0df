// What a run with many sockets needs of its machine: source addresses, ports and file descriptors.

import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { BlockList, isIPv6 } from 'node:net';
import { causeOf } from '../../client/http.ts';
import type { Options } from './options.ts';

/** Node's own files, and the connections that enrol agents and check queues. */
const OTHER_FILES = 100;
const MORE_FILES = 'Raise the limit on open files (ulimit -n), or divide the agents among several benches.';

/** These can be bound, but no connection comes from them. */
const NOT_UNICAST = new BlockList();
NOT_UNICAST.addAddress('0.0.0.0');
NOT_UNICAST.addSubnet('224.0.0.0', 4);
NOT_UNICAST.addAddress('255.255.255.255');
NOT_UNICAST.addAddress('::', 'ipv6');
NOT_UNICAST.addSubnet('ff00::', 8, 'ipv6');

/** Throws before any account is made, since enrolling thousands takes minutes. */
export async function checkMachine({ agents, inFlight, sourceAddress }: Options): Promise<void> {
  const { userLimits } = process.report.getReport() as { userLimits?: { open_files: { soft: number | 'unlimited' } } };
  const [limit, needed] = [Number(userLimits?.open_files.soft), agents + inFlight + OTHER_FILES];
  if (needed > limit) {
    throw new Error(`${agents} agents need ${needed} file descriptors, and a process may have ${limit}. ${MORE_FILES}`);
  }
  for (const address of sourceAddress) {
    if (!(await isOwnAddress(address))) throw new Error(`--source-address ${address} is no address of this machine`);
  }
}

/** Only binding tells, because Linux has all of 127.0.0.0/8 and lists one address of it. */
async function isOwnAddress(address: string): Promise<boolean> {
  const version = isIPv6(address) ? 6 : 4;
  if (NOT_UNICAST.check(address, `ipv${version}`)) return false;
  const socket = createSocket(`udp${version}`);
  const [{ status }] = await Promise.allSettled([once(socket.bind(0, address), 'listening')]);
  socket.close();
  return status === 'fulfilled';
}

/** Advice for a connection that failed because this machine ran out of something. */
export function explainShortage(error: unknown): string | undefined {
  const cause = causeOf(error);
  if (cause === 'EMFILE') return `The bench is out of file descriptors. ${MORE_FILES}`;
  if (cause === 'ENFILE') return 'This machine is out of file descriptors. Raise fs.file-max, or use fewer --agents.';
  if (cause !== 'EADDRNOTAVAIL' && cause !== 'EADDRINUSE') return undefined;
  return (
    'This machine is out of ports, and a closed socket keeps its port for a minute. ' +
    'Give more addresses with --source-address, or widen net.ipv4.ip_local_port_range.'
  );
}

/** The failure of an opening handshake, with what to do about it. */
export function socketFailure(error: unknown, sourceAddress: string | undefined): Error {
  const cause = causeOf(error);
  const advice = explainShortage(error) ?? explainRefusal(cause, sourceAddress);
  const failure = `A socket${sourceAddress ? ` from ${sourceAddress}` : ''} did not open (${cause})`;
  return new Error(advice ? `${failure}. ${advice}` : failure, { cause: error });
}

function explainRefusal(cause: string, sourceAddress: string | undefined): string | undefined {
  // A Node server that has no descriptor left accepts each connection and closes it at once.
  if (cause === 'ECONNRESET' || cause === 'EPIPE') {
    return 'The mediator may be out of file descriptors. Raise its limit (ulimit -n), or give it more workers.';
  }
  if (cause.endsWith(': 429'))
    return 'For a pickup-relay, raise RELAY_MAX_SOCKETS_PER_ADDRESS or add --source-address.';
  if (cause.endsWith(': 503')) return 'For a pickup-relay, raise RELAY_MAX_SOCKETS or RELAY_WORKERS.';
  if (sourceAddress && ['EINVAL', 'ENETUNREACH', 'ENOTFOUND'].includes(cause)) {
    return "A --source-address must be of the mediator's IP version, and a loopback one reaches only this machine.";
  }
  return undefined;
}
