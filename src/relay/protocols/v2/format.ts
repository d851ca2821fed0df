import { isObject } from '../../../core/json.ts';
import { Refusal } from '../../../core/problems.ts';
import { type NamedSecret, type Opened, unpack } from '../../../didcomm/index.ts';
import { KeyLookup, type PerGeneration } from '../../keys/per-generation.ts';
import { wantsReply } from '../fields.ts';
import type { ServedType } from '../protocol.ts';
import type { Inbound, InboundRequest, OpenContext, WireFormat } from '../wire-format.ts';
import { HANDLERS } from './dispatch.ts';
import { V2Encoder } from './encoder.ts';
import type { RelayIdentity } from './identity.ts';
import type { V2Request } from './request.ts';
import { readForward, routing2 } from './routing.ts';

/** DIDComm v2 envelopes. */
export class V2Format implements WireFormat {
  readonly name = 'v2';
  readonly #identities: PerGeneration<RelayIdentity>;
  #lastRecipient: NamedSecret | undefined;

  constructor(identities: PerGeneration<RelayIdentity>) {
    this.#identities = identities;
  }

  matches(envelope: unknown): boolean {
    return isClearRequest(envelope) || (isObject(envelope) && 'ciphertext' in envelope);
  }

  async open(envelope: unknown, _: string, { resolver, values, usedKeys }: OpenContext): Promise<Inbound> {
    if (isClearRequest(envelope)) throw new Refusal('unauthenticated');
    const lookUp = new KeyLookup(this.#identities);
    const opened = await unpack(envelope, { findSecret: lookUp.findSecret, resolver, values });
    usedKeys.add(lookUp.generation);
    const served = HANDLERS.get(opened.message.type);
    if (served?.protocol === routing2) return readForward(opened, this.#identities, values);
    return this.#readRequest(opened, served);
  }

  /** Nearly all agents write the same long key id, and each live socket would otherwise keep a copy of it. */
  #shared(recipient: NamedSecret): NamedSecret {
    const last = this.#lastRecipient;
    this.#lastRecipient = last?.key === recipient.key && last.kid === recipient.kid ? last : recipient;
    return this.#lastRecipient;
  }

  #readRequest(opened: Opened, served: ServedType<V2Request> | undefined): InboundRequest {
    const { message, sender, fingerprint } = opened;
    const { protocol, handle } = served ?? {};
    const unsupported = () => new Refusal('unsupported-type', `The message type ${message.type} is not supported`);
    // Draft 3 does not bind the content to the sender, so each recipient could write a request in the sender's name.
    if (opened.dialect === 'draft3' && opened.recipientCount > 1) {
      throw new Refusal('unauthenticated', 'A request in ECDH-1PU draft 3 must be encrypted to the relay alone');
    }
    if (!sender) throw handle ? new Refusal('unauthenticated') : unsupported();
    const encoder = new V2Encoder(this.#shared(opened.recipient), opened.dialect, sender, protocol);
    return {
      kind: 'request',
      sender: sender.did,
      fingerprint,
      thread: message,
      encoder,
      isAcknowledgement: served?.name === 'messages-received',
      handle: async (mediator, caller, sink) => {
        if (!handle) throw unsupported();
        const reply = await handle(
          { mediator, caller, sink, opened, sender, identity: this.#identities.current },
          message.body,
        );
        return reply && wantsReply(message.return_route) ? () => encoder.reply(reply, message) : undefined;
      },
    };
  }
}

function isClearRequest(value: unknown): boolean {
  const served = isObject(value) && typeof value.type === 'string' ? HANDLERS.get(value.type) : undefined;
  return served !== undefined && served.protocol !== routing2;
}
