import { get } from 'node:https';
import { RequestFilteringHttpsAgent } from 'request-filtering-agent';
import { unresolvable } from './errors.ts';

const agent = new RequestFilteringHttpsAgent();

export async function guardedFetch(url: URL): Promise<string> {
  try {
    const response = await new Promise<import('node:http').IncomingMessage>((resolve, reject) => {
      get(url, { agent, signal: AbortSignal.timeout(5000) }, resolve).on('error', reject);
    });
    let body = '';
    for await (const chunk of response.setEncoding('utf8')) {
      body += chunk;
      if (body.length > 65536) throw new RangeError('Too large');
    }
    if (response.statusCode !== 200) throw new RangeError('Not found');
    return body;
  } catch {
    throw unresolvable('The did:web document could not be fetched.');
  }
}
