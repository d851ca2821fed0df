import { createWebSocket, dropWebSocket } from '#websocket';
import { type Message, parseJson } from '../didcomm/index.ts';
import type { MediatorClient } from './mediator-client.ts';
import { kindOf } from './messages.ts';

const ABNORMAL_CLOSURE = 1006;

/** What a socket needs of the account that it belongs to. */
export interface SocketClient
  extends Pick<MediatorClient, 'seal' | 'open' | 'maxReplyBytes' | 'acceptsUnthreadedReplies'> {
  readonly mediator: { socketUrl: URL };
}

export interface SocketListener {
  /** Sees each parsed frame first. It returns true if it has consumed a frame that is not from the mediator. */
  takeFrame?(frame: unknown): boolean;
  /** Gets every message with the size of its frame, including those that answer a request. */
  onMessage?(message: Message, bytes: number): void;
  /** Gets each message that answers no request. */
  onPush?(message: Message): void;
  /** A frame cannot be opened, or the socket was lost. It is not called after `close`. */
  onFault(error: Error): void;
}

export class SocketClosedError extends Error {
  readonly closeCode: number;

  constructor(closeCode: number, cause?: Error) {
    super(`The socket closed with ${closeCode}`, { cause });
    this.closeCode = closeCode;
  }
}

type PendingRequest = { type: string; settle(result?: Message | Error): void };

/** The opening handshake is tracked like a request, so that it times out and fails like one. */
const HANDSHAKE = Symbol('handshake');

/** One account's WebSocket. It opens frames in the order of arrival, and matches replies to requests. */
export class AccountSocket {
  readonly opened: Promise<unknown>;
  readonly #client: SocketClient;
  readonly #listener: SocketListener;
  readonly #timeoutMs: number | undefined;
  readonly #socket: ReturnType<typeof createWebSocket>;
  readonly #pending = new Map<unknown, PendingRequest>();
  #events = Promise.resolve();
  #closedBy: Error | undefined;

  /** Resolves once the socket is open, or rejects with the transport's own error. */
  static async open(
    client: SocketClient,
    timeoutMs: number,
    listener: SocketListener,
    localAddress?: string,
  ): Promise<AccountSocket> {
    const socket = new AccountSocket(client, listener, timeoutMs, localAddress);
    await socket.opened.catch((error) => {
      socket.close();
      throw error.cause ?? error;
    });
    return socket;
  }

  /** The timeout, if there is one, applies to the handshake and to each request. Only Node uses `localAddress`. */
  constructor(client: SocketClient, listener: SocketListener, timeoutMs?: number, localAddress?: string) {
    this.#client = client;
    this.#listener = listener;
    this.#timeoutMs = timeoutMs;
    this.#socket = createWebSocket(client.mediator.socketUrl.href, client.maxReplyBytes, [], false, localAddress);
    this.opened = this.#awaitReply(HANDSHAKE, 'the WebSocket handshake');
    this.#socket.onopen = () => this.#pending.get(HANDSHAKE)?.settle();
    this.#socket.onmessage = ({ data }) => this.#inOrder(() => this.#receive(String(data)));
    this.#socket.onerror = ({ error }) => this.#inOrder(() => this.#lost(ABNORMAL_CLOSURE, error));
    this.#socket.onclose = ({ code }) => this.#inOrder(() => this.#lost(code));
  }

  get pendingRequests(): number {
    return this.#pending.size;
  }

  /** Sends a message without waiting for a reply. With `none` it asks the mediator to send none. */
  send(type: string, body: object, returnRoute?: 'none'): void {
    this.#socket.send(this.#client.seal(type, body, returnRoute).envelope);
  }

  async request(type: string, body: object): Promise<Message> {
    if (this.#closedBy) throw this.#closedBy;
    const { id, envelope } = this.#client.seal(type, body);
    this.#socket.send(envelope);
    return this.#awaitReply(id, type);
  }

  /** Drops the connection. Pending and later requests fail with `error`. */
  close(error = new Error('The socket is closed')): void {
    if (this.#closedBy) return;
    this.#closedBy = error;
    dropWebSocket(this.#socket);
    for (const { settle } of this.#pending.values()) settle(error);
  }

  #awaitReply(id: unknown, type: string): Promise<Message> {
    return new Promise((resolve, reject) => {
      const settle: PendingRequest['settle'] = (result) => {
        clearTimeout(timer);
        this.#pending.delete(id);
        if (result instanceof Error) reject(result);
        else resolve(result as Message);
      };
      const timeOut = () => settle(new Error(`No answer to ${type} in time`));
      const timer = this.#timeoutMs && setTimeout(timeOut, this.#timeoutMs);
      this.#pending.set(id, { type, settle });
    });
  }

  #lost(code: number, cause?: Error): void {
    const error = new SocketClosedError(code, cause);
    if (!this.#pending.has(HANDSHAKE)) this.#listener.onFault(error);
    this.close(error);
  }

  #inOrder(handle: () => void | Promise<void>): void {
    this.#events = this.#events
      .then(() => (this.#closedBy ? undefined : handle()))
      .catch((error) => (this.#closedBy ? undefined : this.#listener.onFault(error)));
  }

  async #receive(text: string): Promise<void> {
    const frame = parseJson(text);
    if (this.#listener.takeFrame?.(frame)) return;
    const message = await this.#client.open(frame);
    if (this.#closedBy) return;
    const request = this.#requestAnsweredBy(message);
    if (request) request.settle(message);
    else this.#listener.onPush?.(message);
    this.#listener.onMessage?.(message, text.length);
  }

  #requestAnsweredBy(message: Message): PendingRequest | undefined {
    const { thid, pthid } = message;
    const request =
      !thid && !pthid && this.#client.acceptsUnthreadedReplies
        ? this.#pending.values().next().value
        : (this.#pending.get(pthid) ?? this.#pending.get(thid));
    return kindOf(message) === 'delivery' && !request?.type.endsWith('/delivery-request') ? undefined : request;
  }
}
