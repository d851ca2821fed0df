import { isIP } from 'node:net';
import { useAgent } from 'request-filtering-agent';
import { WebSocket } from 'ws';

/** With `isPublicOnly`, the address is checked as the connection is made, so DNS rebinding cannot get around it. */
export function createWebSocket(
  url: string,
  maxFrameBytes: number,
  protocols: string[] = [],
  isPublicOnly = false,
  localAddress?: string,
): WebSocket {
  const agent = isPublicOnly ? useAgent(url.replace(/^ws/, 'http')) : undefined;
  // A host name must resolve to the IP version of the local address.
  const source = localAddress ? { localAddress, family: isIP(localAddress) } : {};
  return new WebSocket(url, protocols, { perMessageDeflate: false, maxPayload: maxFrameBytes, agent, ...source });
}

/** Ends the socket without waiting for the other side, which may be gone. */
export const dropWebSocket = (socket: WebSocket): void => socket.terminate();
