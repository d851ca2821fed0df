import { once } from 'node:events';
import WebSocket from 'ws';
import { causeOf } from '../../client/http.ts';
import type { ForwardRoute } from '../accounts/account.ts';
import { explainShortage } from './connections.ts';
import type { LoadAgent } from './load-agent.ts';
import type { RunState } from './run-state.ts';

/** Resolves to the cause of a refusal, or to `undefined` once the message is accepted. Never rejects. */
type SendMessage = (message: Buffer) => Promise<string | undefined>;

/** One way of sending messages to the mediator. */
export interface LoadSender {
  /** Where the messages go, in words. */
  endpoint: string;
  build(to: LoadAgent, key: string, serial: number): Buffer;
  send: SendMessage;
}

const SENDING_SOCKETS = 8;

/** A mediator may grant each account routing keys of its own, but is taken to have one endpoint for all. */
export function forwardSender({ options, warnings }: RunState, routes: Map<LoadAgent, ForwardRoute>): LoadSender {
  const { post, url, contentType } = routes.values().next().value as ForwardRoute;
  const failed = (error: unknown) => {
    const advice = explainShortage(error);
    if (advice) warnings.add(advice);
    return causeOf(error);
  };
  return {
    endpoint: `${url} as ${contentType}`,
    build: (to, key, serial) =>
      Buffer.from((routes.get(to) as ForwardRoute).pack(key, to.envelopes.jwe(serial, options.size))),
    send: (message) => post(message).then(({ status }) => (status < 300 ? undefined : `HTTP ${status}`), failed),
  };
}

export async function sendKeySender(run: RunState): Promise<LoadSender> {
  const sockets: SendMessage[] = [];
  while (sockets.length < Math.min(SENDING_SOCKETS, run.options.inFlight)) sockets.push(await openReceiptSocket(run));
  let turn = 0;
  return {
    endpoint: run.mediator.socketUrl.href,
    build: (to, key, serial) => Buffer.from(to.envelopes.forSendKey(serial, run.options.size, key)),
    send: (message) => (sockets[turn++ % sockets.length] as SendMessage)(message),
  };
}

/** Opens a socket on which the relay answers each frame with a receipt that has the frame's number. */
async function openReceiptSocket({ mediator, timeoutMs, signal, fault }: RunState): Promise<SendMessage> {
  signal.throwIfAborted();
  const options = { handshakeTimeout: timeoutMs, perMessageDeflate: false };
  const socket = new WebSocket(mediator.socketUrl, ['pickup-relay.receipts'], options);
  const waiting = new Map<number, (refusal?: string) => void>();
  const receive = async (text: string) => {
    const { frame, status } = JSON.parse(text);
    waiting.get(frame)?.(status === 200 ? undefined : `status ${status}`);
  };
  signal.addEventListener('abort', () => socket.terminate());
  socket.on('error', () => socket.terminate());
  socket.on('message', (data) => receive(data.toString()).catch(fault));
  socket.on('close', (code) => {
    for (const settle of waiting.values()) settle(`close ${code}`);
  });
  await once(socket, 'open');
  let frames = 0;
  return (message) =>
    new Promise((resolve) => {
      const frame = ++frames;
      const settle = (refusal?: string) => {
        clearTimeout(timer);
        waiting.delete(frame);
        resolve(refusal);
      };
      const timer = setTimeout(settle, timeoutMs, 'no receipt');
      waiting.set(frame, settle);
      socket.send(message, { binary: false }, (error) => error && settle('a closed socket'));
    });
}
