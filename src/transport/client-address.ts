import type { IncomingMessage } from 'node:http';
import ipaddr from 'ipaddr.js';
import proxyAddr from 'proxy-addr';
import type { ClientAddress } from './handler.ts';

/** Makes the function that names a request's client. A trusted proxy that names none is not limited. */
export function clientAddresses(trustedProxies: string[]): (request: IncomingMessage) => ClientAddress {
  const trusts = proxyAddr.compile(trustedProxies);
  const peers = new WeakMap<object, { address: ClientAddress }>();
  return (request) => {
    const { socket } = request;
    let peer = peers.get(socket);
    if (!peer) {
      const address = socket.remoteAddress ?? '';
      peer = { address: trusts(address, 0) ? undefined : subscriber(address) };
      peers.set(socket, peer);
    }
    if (peer.address !== undefined || !request.headers['x-forwarded-for']) return peer.address;
    return subscriber(proxyAddr(request, trusts));
  };
}

/** One IPv6 subscriber has a whole /64. Some proxies add the client's port. */
function subscriber(written: string): string {
  const text = written.replace(/^\[(.*)\](?::\d+)?$|^([\d.]+):\d+$/, '$1$2');
  if (!ipaddr.isValid(text)) return 'unknown';
  const address = ipaddr.process(text);
  return 'parts' in address ? address.parts.slice(0, 4).join(':') : address.toString();
}
