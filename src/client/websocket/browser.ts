/** The standard WebSocket cannot limit the size of a frame, check an address or choose its own. */
export const createWebSocket = (
  url: string,
  _maxFrameBytes: number,
  protocols: string[] = [],
  _isPublicOnly = false,
  _localAddress?: string,
): WebSocket => new WebSocket(url, protocols);

export const dropWebSocket = (socket: WebSocket): void => socket.close();
