import { openSocket } from '#platform';
import type { Message } from '../../didcomm/index.ts';
import { AgentError, asAgentError } from '../errors.ts';
import type { Socket } from '../platform/types.ts';
import { Latch, transferTime } from '../timing.ts';
import { checkAnswer, type Mediator, PICKUP, threadOf } from './mediator.ts';

const OPEN_TIMEOUT_MS = 10_000;
const LARGEST_FRAME_BYTES = 16 * 1024 * 1024;

type Pending = { resolve(answer: Message): void; reject(error: unknown): void };

/**
 * One socket to the relay, from opening to its end. Browsers do not see pings, so it watches for itself: after a
 * silence it asks for a status, and a silence while an answer is due ends it.
 */
export class LiveSocket {
  readonly opened = new Latch();
  readonly ended = new Latch();
  error = new AgentError('unreachable', 'The socket was closed');
  closeCode: number | undefined;
  timedOut = false;
  readonly #socket: Socket;
  readonly #mediator: Mediator;
  readonly #heartbeatMs: number;
  readonly #onDelivery: (delivery: Message, bytes: number) => void;
  readonly #pending = new Map<string | undefined, Pending>();
  #frames = Promise.resolve();
  #timer: ReturnType<typeof setTimeout>;
  #bytesToCome = 0;

  constructor(mediator: Mediator, heartbeatMs: number, onDelivery: (delivery: Message, bytes: number) => void) {
    this.#mediator = mediator;
    this.#heartbeatMs = heartbeatMs;
    this.#onDelivery = onDelivery;
    this.#socket = openSocket(mediator.address.url.replace(/^http/, 'ws'), {
      open: () => this.opened.release(),
      frame: (text) => this.#inOrder(() => this.#read(text)),
      close: (code) => this.#inOrder(() => this.#closed(code)),
    });
    this.#timer = setTimeout(() => this.#timeOut(), OPEN_TIMEOUT_MS);
  }

  ask(type: string, body: Message['body']): Promise<Message> {
    if (this.ended.released) return Promise.reject(this.error);
    const { id, envelope } = this.#mediator.seal(type, body);
    return new Promise<Message>((resolve, reject) => {
      this.#pending.set(id, { resolve, reject });
      if (this.#pending.size === 1) this.#watch();
      this.#socket.send(envelope);
    }).then(checkAnswer);
  }

  /** Ends the socket unless the relay says that it is still live. */
  probe(): void {
    this.ask(`${PICKUP}/status-request`, {}).then(
      ({ body }) => body.live_delivery === false && this.end(),
      (error) => this.end(error),
    );
  }

  /** A frame shows no progress until it is whole, so silence is no fault while this much is known to be coming. */
  expect(bytes: number): void {
    this.#bytesToCome = bytes;
  }

  end(error: unknown = this.error): void {
    if (this.ended.released) return;
    this.error = asAgentError(error, 'refused', 'The socket failed');
    clearTimeout(this.#timer);
    this.ended.release();
    this.#socket.drop();
    for (const { reject } of this.#pending.values()) reject(this.error);
  }

  #inOrder(step: () => unknown): void {
    this.#frames = this.#frames
      .then(async () => {
        if (!this.ended.released) await step();
      })
      .catch((error) => this.end(error));
  }

  async #read(text: string): Promise<void> {
    const message = await this.#mediator.open(text);
    if (this.ended.released) return;
    this.#bytesToCome = Math.max(0, this.#bytesToCome - text.length);
    this.#pending.get(threadOf(message))?.resolve(message);
    this.#pending.delete(threadOf(message));
    this.#watch();
    if (message.type === `${PICKUP}/delivery`) this.#onDelivery(message, text.length);
  }

  #watch(): void {
    clearTimeout(this.#timer);
    const patience = this.#heartbeatMs / 2 + transferTime(Math.min(this.#bytesToCome, LARGEST_FRAME_BYTES));
    this.#timer =
      this.#pending.size > 0
        ? setTimeout(() => this.#timeOut(), patience)
        : setTimeout(() => this.probe(), this.#heartbeatMs * (1 - Math.random() / 4));
  }

  #timeOut(): void {
    this.timedOut = true;
    this.end(new AgentError('unreachable', `The socket to ${this.#mediator.url} does not answer`));
  }

  #closed(code: number): void {
    this.closeCode = code;
    this.end(new AgentError('unreachable', `The socket to ${this.#mediator.url} closed with code ${code}`));
  }
}
