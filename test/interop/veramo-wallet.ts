import { createAgent } from '@veramo/core';
import { DIDComm, DIDCommMessageHandler, PickupRecipientMessageHandler } from '@veramo/did-comm';
import { DIDManager, MemoryDIDStore } from '@veramo/did-manager';
import { getResolver, PeerDIDProvider } from '@veramo/did-provider-peer';
import { DIDResolverPlugin } from '@veramo/did-resolver';
import { KeyManager, MemoryKeyStore, MemoryPrivateKeyStore } from '@veramo/key-manager';
import { KeyManagementSystem } from '@veramo/kms-local';
import { MessageHandler } from '@veramo/message-handler';

/** A Veramo agent of stock plug-ins, with a did:peer:2 whose service is the mediator. */
export async function veramoWallet(mediatorDid) {
  const received = [];
  const agent = createAgent({
    plugins: [
      new KeyManager({
        store: new MemoryKeyStore(),
        kms: { local: new KeyManagementSystem(new MemoryPrivateKeyStore()) },
      }),
      new DIDManager({
        store: new MemoryDIDStore(),
        defaultProvider: 'did:peer',
        providers: { 'did:peer': new PeerDIDProvider({ defaultKms: 'local' }) },
      }),
      new DIDResolverPlugin(getResolver()),
      new MessageHandler({ messageHandlers: [new DIDCommMessageHandler(), new PickupRecipientMessageHandler()] }),
      new DIDComm(),
      { eventTypes: ['DIDCommV2Message-received'], onEvent: async ({ data }) => received.push(data.message) },
    ],
  });

  async function createDid() {
    const service = { id: '#didcomm', type: 'DIDCommMessaging', serviceEndpoint: mediatorDid };
    return (await agent.didManagerCreate({ options: { num_algo: 2, service } })).did;
  }

  /** Returns the reply, once Veramo's own handlers have dealt with it. */
  async function send(message, options = {}) {
    const packedMessage = await agent.packDIDCommMessage({ packing: 'authcrypt', message, options });
    const sent = await agent.sendDIDCommMessage({
      packedMessage,
      messageId: message.id,
      recipientDidUrl: message.to[0],
    });
    return sent.returnMessage;
  }

  return { did: await createDid(), createDid, send, received };
}
