import { AgentError, agentClosed, messageOf } from '../errors.ts';
import { type Latch, transferTime } from '../timing.ts';

export const ENCRYPTED = 'application/didcomm-encrypted+json';

const SILENCE_MS = 15_000;
const LONGEST_RETRY_AFTER_MS = 3_600_000;

export interface HttpRequest {
  /** Given: POST. Absent: GET. */
  body?: string;
  contentType?: string;
  maxReplyBytes?: number;
}

export interface HttpReply {
  status: number;
  text: string;
  retryAfterMs: number;
}

/** One request. It fails when the other side falls silent, not when a large body takes long. */
export async function http(url: string, request: HttpRequest, stop: Latch): Promise<HttpReply> {
  const { body, contentType = ENCRYPTED, maxReplyBytes = 64 * 1024 } = request;
  const controller = new AbortController();
  let timer: ReturnType<typeof setTimeout> | undefined;
  const allow = (ms: number) => {
    clearTimeout(timer);
    timer = setTimeout(() => controller.abort(new Error('no answer in time')), ms);
  };
  const stopListening = stop.listen(() => controller.abort());
  allow(SILENCE_MS + transferTime(body?.length ?? 0));
  try {
    const post = body === undefined ? {} : { method: 'POST', body, headers: { 'content-type': contentType } };
    // A redirect may turn a POST into a GET, whose 200 would pass for "stored".
    const response = await fetch(url, { ...post, redirect: 'error', signal: controller.signal });
    const text = await readBody(response, maxReplyBytes, () => allow(SILENCE_MS));
    return { status: response.status, text, retryAfterMs: retryAfter(response.headers.get('retry-after')) };
  } catch (error) {
    if (stop.released) throw agentClosed();
    const reason = messageOf((error as Error).cause ?? error) || messageOf(error);
    throw new AgentError('unreachable', `Cannot reach ${url}: ${reason}`, error);
  } finally {
    clearTimeout(timer);
    stopListening();
  }
}

/** Keeps little more than the first `maxBytes`. */
async function readBody(response: Response, maxBytes: number, onProgress: () => void): Promise<string> {
  const reader = response.body?.getReader();
  const chunks: Uint8Array[] = [];
  for (let bytes = 0; reader && bytes <= maxBytes; ) {
    const { value } = await reader.read();
    if (!value) break;
    chunks.push(value);
    bytes += value.length;
    onProgress();
  }
  await reader?.cancel();
  return new Blob(chunks as BlobPart[]).text();
}

/** The header holds seconds or a date. */
function retryAfter(header: string | null): number {
  const ms = /^\d+$/.test(header ?? '') ? Number(header) * 1000 : Date.parse(header ?? '') - Date.now();
  return Math.min(Math.max(ms || 0, 0), LONGEST_RETRY_AFTER_MS);
}

/** The status, and the `code` of a problem document if the reply is one. */
export function describeReply({ status, text }: HttpReply): string {
  const code = /"code"\s*:\s*"([\w.-]{1,64})"/.exec(text)?.[1];
  return code ? `${status} (${code})` : String(status);
}
