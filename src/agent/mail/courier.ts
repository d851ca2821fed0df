import { type AgentError, asAgentError } from '../errors.ts';
import type { Address } from '../relay/address.ts';
import { type HttpReply, type HttpRequest, http } from '../relay/http.ts';
import type { Latch } from '../timing.ts';

const REQUESTS_PER_RELAY = 16;

/** Posts to relays, a few requests to each at a time, so that one that hangs holds up only its own mail. */
export class Courier {
  readonly #home: Address;
  readonly #relays = new Map<string, { active: number; waiting: (() => void)[] }>();

  constructor(home: Address) {
    this.#home = home;
  }

  /** The agent's own relay is reached where the agent reaches it now, whatever URL the address remembers. */
  async post(to: Address, request: HttpRequest, cancel: Latch): Promise<HttpReply | AgentError> {
    const { url } = to.relayKey === this.#home.relayKey ? this.#home : to;
    const relay = this.#relays.get(url) ?? { active: 0, waiting: [] };
    this.#relays.set(url, relay);
    if (relay.active < REQUESTS_PER_RELAY) relay.active++;
    else await new Promise<void>((resolve) => relay.waiting.push(resolve));
    const reply = await http(url, request, cancel).catch((error) => asAgentError(error, 'unreachable', url));
    const next = relay.waiting.shift();
    if (next) next();
    else if (--relay.active === 0) this.#relays.delete(url);
    return reply;
  }
}
