import { setTimeout as sleep } from 'node:timers/promises';
import { packForward } from '../../src/client/messages.ts';
import { MARKER } from './history.ts';

/** One sender. It takes the nodes in turn, and sends a letter again until it is accepted. */
export class Lane {
  accepted = 0;
  /** Attempts begun, attempts ended, and the last one that succeeded. */
  begun = 0;
  ended = 0;
  acceptedAttempt = 0;
  #running = false;
  #loop;
  #parts;

  /** `kind` is 'forward' or 'sendKey'. */
  constructor(parts) {
    this.#parts = parts;
    parts.history.addLane(parts.name, parts.recipient);
  }

  start() {
    if (this.#running) return;
    this.#running = true;
    this.#loop = this.#run();
  }

  stop() {
    this.#running = false;
    return this.#loop;
  }

  async #run() {
    const { name, history, http, nodes, paceMs } = this.#parts;
    while (this.#running) {
      const letter = { lane: name, number: this.accepted + 1, text: `${MARKER} `.repeat(20) };
      const node = nodes[this.begun++ % nodes.length];
      const { status } = await http.post(node.httpUrl, this.#envelope(node, letter)).catch(() => ({ status: 0 }));
      if (history.answered(letter, status)) [this.accepted, this.acceptedAttempt] = [letter.number, this.begun];
      this.ended++;
      await sleep(paceMs);
    }
  }

  #envelope(node, letter) {
    const { kind, recipient } = this.#parts;
    const payload = JSON.stringify(letter);
    if (kind === 'forward') return packForward(node, recipient.did, payload);
    return JSON.stringify({ sendKey: recipient.sendKey, messageId: `${letter.lane} ${letter.number}`, payload });
  }
}
