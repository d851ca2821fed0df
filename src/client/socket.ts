import { once } from 'node:events';
import WebSocket from 'ws';
import { type Message, parseJson } from '../didcomm/index.ts';
import type { Account } from './account.ts';
import { MAX_ANSWER_BYTES } from './http.ts';
import { kindOf } from './messages.ts';

export interface SocketListener {
  /** Sees each parsed frame first. True means that it was no envelope from the mediator and has been dealt with. */
  takeFrame?(frame: unknown): boolean;
  /** A message that answers no request. */
  onPush(message: Message): void;
  /** A frame that cannot be opened, or the loss of the socket. Not called after `close`. */
  onFault(error: Error): void;
}

interface Waiting {
  /** Whether a delivery can be the answer. */
  fetches: boolean;
  settle(outcome: Message | Error): void;
}

/** Opens a socket. After that, its failures show as its `close` event. */
export async function openSocket(url: URL, timeoutMs: number, protocols: string[] = []): Promise<WebSocket> {
  const options = { handshakeTimeout: timeoutMs, perMessageDeflate: false, maxPayload: MAX_ANSWER_BYTES };
  const socket = new WebSocket(url, protocols, options);
  await once(socket, 'open');
  return socket.on('error', () => socket.terminate());
}

/** One account's socket, with replies matched to requests. */
export class AccountSocket {
  readonly #account: Account;
  readonly #socket: WebSocket;
  readonly #timeoutMs: number;
  readonly #listener: SocketListener;
  readonly #waiting = new Map<string, Waiting>();
  #closed = false;

  static async open(account: Account, timeoutMs: number, listener: SocketListener): Promise<AccountSocket> {
    return new AccountSocket(account, await openSocket(account.mediator.socketUrl, timeoutMs), timeoutMs, listener);
  }

  private constructor(account: Account, socket: WebSocket, timeoutMs: number, listener: SocketListener) {
    this.#account = account;
    this.#socket = socket;
    this.#timeoutMs = timeoutMs;
    this.#listener = listener;
    socket.on('message', (data) => this.#receive(data.toString()).catch((error) => this.#fault(error)));
    socket.on('close', (code) => {
      const error = new Error(`The socket closed with ${code}`);
      this.#fault(error);
      this.#closed = true;
      for (const waiting of this.#waiting.values()) waiting.settle(error);
    });
  }

  /** Sends a message that gets no reply. */
  send(type: string, body: object): void {
    this.#socket.send(this.#account.seal(type, body).envelope);
  }

  request(type: string, body: object): Promise<Message> {
    if (this.#closed) return Promise.reject(new Error('The socket is closed'));
    const { id, envelope } = this.#account.seal(type, body);
    return new Promise((resolve, reject) => {
      const settle = (outcome: Message | Error) => {
        clearTimeout(timer);
        this.#waiting.delete(id);
        if (outcome instanceof Error) reject(outcome);
        else resolve(outcome);
      };
      const timer = setTimeout(() => settle(new Error(`No answer to ${type} in time`)), this.#timeoutMs);
      this.#waiting.set(id, { fetches: type.endsWith('/delivery-request'), settle });
      this.#socket.send(envelope);
    });
  }

  /** Drops the connection with no closing handshake. */
  close(): void {
    this.#closed = true;
    this.#socket.terminate();
  }

  async #receive(text: string): Promise<void> {
    const frame = parseJson(text);
    if (this.#listener.takeFrame?.(frame)) return;
    const message = await this.#account.open(frame);
    const waiting = this.#answeredBy(message);
    if (waiting) waiting.settle(message);
    else this.#listener.onPush(message);
  }

  /** Pickup shows no thread id on a status, so a reply without one answers the oldest request. */
  #answeredBy(message: Message): Waiting | undefined {
    const thread = message.pthid ?? message.thid;
    const waiting = thread ? this.#waiting.get(thread) : this.#waiting.values().next().value;
    return kindOf(message) === 'delivery' && !waiting?.fetches ? undefined : waiting;
  }

  #fault(error: Error): void {
    if (!this.#closed) this.#listener.onFault(error);
  }
}
