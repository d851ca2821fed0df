import type { Logger } from 'pino';
import { Webhook } from 'standardwebhooks';
import { Agent, request } from 'undici';
import type { Settlement, WebhookBatch, WebhookQueue } from '../../store/operator/webhook-queue.ts';
import { errorCode } from '../../store/redis/connection.ts';

export const WEBHOOK_POLL_MS = 100;
/** Time to settle an attempt before another node may make the next. */
const GRACE_MS = 5000;
const BACKOFF_MS = { first: 500, most: 60_000 };

export interface WebhookSenderOptions {
  url: string;
  secret: string;
  timeoutMs: number;
}

/** Posts the fleet's queued events as Standard Webhooks. A batch is tried, under one id, until it is answered 2xx. */
export class WebhookSender {
  readonly #queue: WebhookQueue;
  readonly #options: WebhookSenderOptions;
  readonly #log: Logger;
  readonly #signer: Webhook;
  readonly #dispatcher = new Agent();

  constructor(queue: WebhookQueue, options: WebhookSenderOptions, log: Logger) {
    this.#queue = queue;
    this.#options = options;
    this.#log = log;
    this.#signer = new Webhook(options.secret);
  }

  /** Sends batches for as long as one is due. */
  async sendDue(stopping: AbortSignal): Promise<void> {
    while (!stopping.aborted) {
      const batch = await this.#queue.take(this.#options.timeoutMs + GRACE_MS);
      if (!batch) return;
      const failure = await this.#post(batch);
      await this.#queue.settle(batch, failure && stopping.aborted ? ['abandoned'] : this.#judge(batch, failure));
    }
  }

  /** Fails the request that is under way. */
  close(): Promise<void> {
    return this.#dispatcher.destroy();
  }

  #judge({ failures }: WebhookBatch, failure: string | undefined): Settlement {
    if (!failure) return ['delivered'];
    const retryMs = Math.round(Math.min(BACKOFF_MS.first * 2 ** failures, BACKOFF_MS.most) * (1 - Math.random() / 4));
    this.#log.warn({ failure, retryMs }, 'the webhook failed and will be tried again');
    return ['failed', failure, retryMs];
  }

  /** Returns why it failed, if it did: a status or a code, since the URL and the answer may hold secrets. */
  async #post({ id, madeAt, events }: WebhookBatch): Promise<string | undefined> {
    const body = `{"type":"relay.events","timestamp":"${new Date(madeAt).toISOString()}","data":{"events":[${events}]}}`;
    const now = new Date();
    const headers = {
      'content-type': 'application/json',
      'webhook-id': id,
      'webhook-timestamp': String(Math.floor(now.getTime() / 1000)),
      'webhook-signature': this.#signer.sign(id, now, body),
    };
    const signal = AbortSignal.timeout(this.#options.timeoutMs);
    try {
      const dispatcher = this.#dispatcher;
      const answer = await request(this.#options.url, { method: 'POST', headers, body, signal, dispatcher });
      await Promise.allSettled([answer.body.dump()]);
      return answer.statusCode < 300 ? undefined : `HTTP ${answer.statusCode}`;
    } catch (error) {
      return signal.aborted ? 'no answer in time' : errorCode(error);
    }
  }
}
