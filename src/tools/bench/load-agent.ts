import { randomBytes } from 'node:crypto';
import { contentOf, expectKind, kindOf } from '../../client/messages.ts';
import { AccountSocket, type SocketListener } from '../../client/socket.ts';
import type { Message } from '../../didcomm/index.ts';
import type { TemporaryAccount } from '../accounts/account.ts';
import { socketFailure } from './connections.ts';
import { InnerEnvelopes } from './inner-envelope.ts';
import type { RunState } from './run-state.ts';

const FETCH_LIMIT = 100;
const PICKUP_4 = 'https://didcomm.org/message-pickup/4.0';

/** One agent: it receives its messages, pushed or fetched, records them in the ledger, and acknowledges at once. */
export class LoadAgent {
  readonly account: TemporaryAccount;
  readonly envelopes: InnerEnvelopes;
  readonly keys: string[];
  readonly #run: RunState;
  readonly #pickup: string;
  readonly #sourceAddress: string | undefined;
  #socket?: AccountSocket;
  #gotBarePush = false;

  constructor(run: RunState, index: number) {
    const { sourceAddress } = run.options;
    this.#run = run;
    this.#sourceAddress = sourceAddress[index % sourceAddress.length];
    this.account = run.mediator.newAccount();
    this.#pickup = run.options.scenario === 'live4' ? PICKUP_4 : this.account.pickup;
    this.envelopes = new InnerEnvelopes(this.account.shareContentKey());
    this.keys = Array.from({ length: run.options.keys }, (_, nth) => {
      if (run.options.scenario === 'sendkey') return randomBytes(18).toString('base64url');
      return nth === 0 ? this.account.recipientKey : this.account.newRecipientKey();
    });
  }

  /** From here on, requests go over the socket. */
  async connect({ live }: { live: boolean }): Promise<void> {
    const { timeoutMs, fault, signal } = this.#run;
    // Until the socket is live, its loss reaches the caller as the failure of the request.
    let ready = !live;
    const listener: SocketListener = {
      takeFrame: (frame) => this.#takeBarePush(frame),
      onPush: (message) => this.#takePush(message).catch(fault),
      onFault: (error) => ready && fault(error),
    };
    this.#socket = await AccountSocket.open(this.account, timeoutMs, listener, this.#sourceAddress).catch((error) => {
      throw socketFailure(error, this.#sourceAddress);
    });
    try {
      signal.throwIfAborted();
      if (live) expectKind(await this.#request('live-delivery-change', { live_delivery: true }), 'status');
      ready = true;
    } catch (error) {
      this.disconnect();
      throw error;
    }
  }

  disconnect(): void {
    this.#socket?.close();
    this.#socket = undefined;
  }

  async answersAcknowledgements(): Promise<boolean> {
    return Boolean(await this.#request('messages-received', { message_id_list: [] }));
  }

  /** Makes a round trip on the socket, so that closing it drops no acknowledgement that was sent without an answer. */
  async flush(): Promise<void> {
    if (this.#socket) await this.#request('status-request', {});
  }

  /** One `delivery-request` and its acknowledgement. Returns the ids that were acknowledged. */
  async fetch(): Promise<string[]> {
    const asked = performance.now();
    const limit = this.#pickup === PICKUP_4 ? 'message_count_limit' : 'limit';
    const reply = await this.#request('delivery-request', { [limit]: FETCH_LIMIT });
    const delivery = expectKind(reply, 'delivery', 'status');
    if (!delivery.attachments?.length) return [];
    if (this.#run.options.scenario === 'backlog') this.#run.latencies.record('fetch', performance.now() - asked);
    return this.#takeDelivery(delivery);
  }

  /**
   * Fetches until the queue is empty, gives the same messages twice in a row, or has given more than was sent. Returns
   * whether it is empty.
   */
  async drain(): Promise<boolean> {
    const { counts, offered } = this.#run.ledger;
    let before: string[] = [];
    let ids = await this.fetch();
    for (let left = counts.sent + offered; left > 0 && ids.some((id) => !before.includes(id)); ) {
      left -= ids.length;
      [before, ids] = [ids, await this.fetch()];
    }
    return ids.length === 0;
  }

  #request(kind: string, body: object): Promise<Message | undefined> {
    return (this.#socket ?? this.account).request(`${this.#pickup}/${kind}`, body);
  }

  async #takePush(message: Message): Promise<void> {
    if (kindOf(message) !== 'status') await this.#takeDelivery(expectKind(message, 'delivery'));
  }

  async #takeDelivery({ attachments = [] }: Message): Promise<string[]> {
    const ids: string[] = [];
    const serials: number[] = [];
    for (const attachment of attachments) {
      const serial = this.#serialOf(contentOf(attachment));
      if (serial !== undefined && !this.#arrived(serial)) continue;
      ids.push(attachment.id ?? '');
      if (serial !== undefined) serials.push(serial);
    }
    if (ids.length > 0) await this.#acknowledge(ids);
    for (const serial of serials) this.#run.ledger.acknowledged(serial);
    return ids;
  }

  /** A mediator that pushed a message bare may keep it for a poll as well, which does not count as a repeat. */
  #arrived(serial: number): boolean {
    const { ledger } = this.#run;
    return (this.#gotBarePush && !this.#socket && !ledger.has(serial)) || ledger.delivered(serial);
  }

  async #acknowledge(ids: string[]): Promise<void> {
    const body = { message_id_list: ids };
    if (!this.#run.unansweredAcknowledgements) expectKind(await this.#request('messages-received', body), 'status');
    else if (this.#socket) this.#socket.send(`${this.#pickup}/messages-received`, body);
    else await this.#request('messages-received', body);
  }

  /** Pickup lets a live push be the message itself, which has no id to acknowledge. */
  #takeBarePush(frame: unknown): boolean {
    if (!this.envelopes.isJwe(frame)) return false;
    const { ledger, warnings } = this.#run;
    this.#gotBarePush = true;
    warnings.add('The mediator pushes bare messages, so this cycle has no acknowledgement and no status');
    const serial = this.#serialOf(frame);
    if (serial !== undefined && ledger.delivered(serial)) ledger.acknowledged(serial);
    return true;
  }

  #serialOf(content: unknown): number | undefined {
    const serial = this.envelopes.serialOf(content);
    if (serial === undefined) this.#run.ledger.counts.damaged++;
    return serial;
  }
}
