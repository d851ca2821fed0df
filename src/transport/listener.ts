import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { Claim } from '../limits/budget.ts';
import { type ProblemCode, Refusal } from '../problems.ts';
import { readBody } from './body.ts';
import { ClientAddresses } from './client-address.ts';
import { ConnectionLimit } from './connection-limit.ts';
import { type Resource, sendPreflight, sendProblem, sendReply, sendResource } from './response.ts';
import { Round } from './round.ts';
import { Sockets, type SocketsOptions } from './sockets.ts';

export const ENDPOINT = '/didcomm';
/** Longer than the minute for which proxies keep a connection, so that they close it first. */
const KEEP_ALIVE_MS = 75_000;
const HTTP_CONNECTIONS = 20_000;
const DRAIN_MS = 6000;
const CLOSE_MS = 2000;
const HTTP_FAULTS: Record<string, ProblemCode> = {
  ERR_HTTP_REQUEST_TIMEOUT: 'too-slow',
  HPE_HEADER_OVERFLOW: 'too-large',
};

export interface ListenerOptions extends Omit<SocketsOptions, 'round'> {
  trustedProxies: string[];
  maxHttpConnectionsPerAddress: number;
  /** What GET answers, by path. */
  resources: Map<string, () => Resource>;
}

export function createHttpServer(headersMs: number, bodyMs: number): Server {
  return createServer({
    headersTimeout: headersMs,
    requestTimeout: headersMs + bodyMs,
    connectionsCheckingInterval: 1000,
    keepAliveTimeout: KEEP_ALIVE_MS,
  }).setTimeout(headersMs + bodyMs);
}

/** The public port: HTTP requests and WebSocket upgrades, from the first byte to shutdown. */
export class Listener {
  readonly sockets: Sockets;
  readonly #server: Server;
  readonly #options: ListenerOptions;
  readonly #clients: ClientAddresses;
  readonly #connections: ConnectionLimit;
  readonly #round = new Round();
  #posts = 0;
  #closing = false;

  constructor(server: Server, options: ListenerOptions) {
    this.#server = server;
    this.#options = options;
    this.#clients = new ClientAddresses(options.trustedProxies);
    this.#connections = new ConnectionLimit(options.maxSocketsPerAddress + options.maxHttpConnectionsPerAddress);
    this.sockets = new Sockets({ ...options, round: this.#round });
    server.maxConnections = options.maxSockets + HTTP_CONNECTIONS;
    server.on('connection', (connection) => this.#connected(connection));
    server.on('request', (request, response) => this.#request(request, response));
    server.on('upgrade', (request, stream, head) => this.#upgrade(request, stream, head));
    server.on('clientError', (error, stream) => this.#clientError(error, stream));
  }

  /** Takes no new connection, finishes what is in flight, and closes sockets with 1012. */
  async close(): Promise<void> {
    this.#closing = true;
    this.#server.close();
    this.sockets.restart({ now: false });
    await this.#settle(DRAIN_MS);
    this.sockets.restart({ now: true });
    await this.#settle(CLOSE_MS);
    this.sockets.terminate();
    this.#server.closeAllConnections();
  }

  async #settle(ms: number): Promise<void> {
    const deadline = performance.now() + ms;
    do await sleep(10);
    while ((this.#posts > 0 || this.sockets.size > 0) && performance.now() < deadline);
  }

  #connected(connection: Socket): void {
    if (this.#connections.admits(this.#clients.ofConnection(connection), connection)) return;
    this.sockets.refuse(connection, new Refusal('rate-limited', 'This address holds as many connections as it may'));
    // At once, so that no request is read from it and carried out behind the refusal.
    connection.destroy();
  }

  #request(request: IncomingMessage, response: ServerResponse): void {
    const { method } = request;
    const path = pathOf(request);
    const resource = this.#options.resources.get(path);
    if (path === ENDPOINT && method === 'POST') this.#post(request, response);
    else if (method === 'OPTIONS') sendPreflight(response);
    else if (resource && (method === 'GET' || method === 'HEAD')) sendResource(response, resource());
    else if (path === ENDPOINT) sendProblem(response, new Refusal('method-not-allowed'), { Allow: 'POST' });
    else if (resource && path !== '/') sendProblem(response, new Refusal('method-not-allowed'), { Allow: 'GET, HEAD' });
    else sendProblem(response, new Refusal('not-found'));
  }

  async #post(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const client = this.#clients.ofRequest(request);
    const claim = new Claim(this.#options.receiveBudget, client);
    this.#posts++;
    try {
      const body = await this.#read(request, client, claim);
      await this.#round.ended();
      const reply = body && (await this.#options.handler.post(body, client));
      if (this.#closing) response.shouldKeepAlive = false;
      if (body) sendReply(response, reply, claim);
      else claim.release();
    } catch (refusal) {
      claim.release();
      sendProblem(response, refusal as Refusal);
    }
    this.#posts--;
  }

  async #read(request: IncomingMessage, client: string | undefined, claim: Claim): Promise<Buffer | undefined> {
    const { byteRate, maxMessageBytes, emit } = this.#options;
    try {
      byteRate.enforce(client, 'This address has sent too many bytes');
      const body = await readBody(request, maxMessageBytes, claim);
      byteRate.charge(client, body?.length ?? 0);
      return body;
    } catch (refusal) {
      emit({ type: 'message.refused', code: (refusal as Refusal).code });
      throw refusal;
    }
  }

  #upgrade(request: IncomingMessage, stream: Duplex, head: Buffer): void {
    if (owesAnswer(stream)) stream.destroy();
    else if (request.headers.upgrade?.toLowerCase() !== 'websocket') this.#declineUpgrade(request, stream, head);
    else if (pathOf(request) !== ENDPOINT) this.sockets.refuse(stream, new Refusal('not-found'));
    else if (this.#closing) this.sockets.refuse(stream, new Refusal('busy', 'The relay is restarting'));
    else this.sockets.upgrade(request, stream, head, this.#clients.ofRequest(request));
  }

  /** Node's own answers have no body and no CORS header. */
  #clientError({ code = '' }: NodeJS.ErrnoException, stream: Duplex): void {
    const problem = HTTP_FAULTS[code] ?? (code.startsWith('HPE_') ? 'malformed' : undefined);
    if (problem && stream.writable)
      this.sockets.refuse(stream, new Refusal(problem, `The HTTP request failed (${code})`));
    else stream.destroy();
  }

  /** Java's HTTP client offers h2c on every plain request. Node has let go of the connection, so it gets it anew. */
  #declineUpgrade({ method, url, headers }: IncomingMessage, stream: Duplex, head: Buffer): void {
    const lines = Object.entries(headers).flatMap(([name, value]) =>
      name === 'upgrade' ? [] : `${name}: ${value}\r\n`,
    );
    stream.unshift(Buffer.concat([Buffer.from(`${method} ${url} HTTP/1.1\r\n${lines.join('')}\r\n`, 'latin1'), head]));
    this.#server.emit('connection', stream);
  }
}

/**
 * Node hands over a pipelined upgrade while earlier answers are still to be written. What we wrote would be taken for
 * one of those, and a declined upgrade would get a second queue of answers, on which Node fails an assertion.
 */
const owesAnswer = (stream: Duplex) => Boolean((stream as { _httpMessage?: unknown })._httpMessage);

function pathOf({ url = '/' }: IncomingMessage): string {
  if (url === ENDPOINT) return url;
  return `/${url.replace(/\?.*/, '').split('/').filter(Boolean).join('/')}`.toLowerCase();
}
