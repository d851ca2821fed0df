import { randomUUID } from 'node:crypto';
import { PROBLEMS, type Refusal } from '../../../core/problems.ts';
import {
  type AuthenticatedSender,
  type Dialect,
  didOf,
  type NamedSecret,
  type PackOptions,
  pack,
} from '../../../didcomm/index.ts';
import type { StoredMessage } from '../../store/stored-message.ts';
import type { Protocol, Reply } from '../protocol.ts';
import type { ReplyEncoder, Thread } from '../wire-format.ts';
import { attachmentOf } from './attachments.ts';
import { wantsBinaryFrames } from './dialects.ts';

export const REPORT_PROBLEM = 'https://didcomm.org/report-problem/2.0';

/** Writes back to the sender of a request: from the key that it wrote to, and in its protocol and envelope form. */
export class V2Encoder implements ReplyEncoder {
  readonly mediaType = 'application/didcomm-encrypted+json';
  readonly binary: boolean;
  readonly dropsDuplicates = true;
  readonly actsOnReports = true;
  readonly #from: string;
  readonly #to: string;
  readonly #packing: PackOptions;
  readonly #protocol: Protocol<never> | undefined;

  constructor(
    recipient: NamedSecret,
    dialect: Dialect,
    sender: AuthenticatedSender,
    protocol: Protocol<never> | undefined,
  ) {
    this.binary = wantsBinaryFrames(sender.did);
    this.#from = didOf(recipient.kid);
    // The key id is shared with the resolver's cache, so a part of it takes no memory of its own.
    const keyDid = didOf(sender.key.kid);
    this.#to = keyDid === sender.from ? keyDid : sender.from;
    this.#packing = { to: [sender.key], from: recipient, dialect };
    this.#protocol = protocol;
  }

  reply({ uri = this.#protocol?.uri, name, body, attachments }: Reply, thread?: Thread): string {
    const text = JSON.stringify(this.#message(`${uri}/${name}`, body, thread));
    if (!attachments) return pack(text, this.#packing);
    // A stored message is JSON already, and is handed over as it came.
    return pack(`${text.slice(0, -1)},"attachments":[${attachments.map(attachmentOf).join(',')}]}`, this.#packing);
  }

  delivery(messages: StoredMessage[]): string {
    return this.reply({ name: 'delivery', body: {}, attachments: messages });
  }

  /** A report has no `ack`, because didcomm-jvm takes only a string there and other parsers only an array. */
  problem({ code, message: comment }: Refusal, thread: Thread | undefined): string {
    const uri = this.#protocol?.ownProblems?.includes(code) ? this.#protocol.uri : REPORT_PROBLEM;
    const body = { code: PROBLEMS[code].report, comment, args: PROBLEMS[code].args };
    const report = this.#message(`${uri}/problem-report`, body, thread);
    return pack(JSON.stringify({ ...report, pthid: report.thid }), this.#packing);
  }

  #message(type: string, body: object, thread: Thread | undefined) {
    return {
      id: randomUUID(),
      typ: 'application/didcomm-plain+json',
      type,
      from: this.#from,
      to: [this.#to],
      thid: thread && (thread.thid || thread.id),
      created_time: Math.floor(Date.now() / 1000),
      body,
    };
  }
}
