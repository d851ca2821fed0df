import { createHmac, hash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import type { AccountId, KeyId } from '../../core/ids.ts';

const KEY_ID_LENGTH = 16;
const DIGEST_LENGTH = 27;

/** Turns DIDs and sendKeys into names that mean nothing without the relay's secret. */
export class Names {
  /** Keys the digests in the duplicate window, so that no sender can make one message pass for another. */
  readonly windowSecret: string;
  readonly #secret: Buffer;
  readonly #accounts = new LRUCache<string, AccountId>({
    maxSize: 16 * 1024 * 1024,
    sizeCalculation: (_, did) => did.length + 100,
  });

  constructor(secret: Buffer) {
    this.#secret = secret;
    this.windowSecret = this.#digest('window').toString('base64url', 0, 18);
  }

  account(did: string): AccountId {
    let id = this.#accounts.get(did);
    if (!id) {
      id = this.#digest(`account ${did}`).toString('hex', 0, 12) as AccountId;
      // The DID is copied because a substring would keep its whole envelope alive in the cache.
      this.#accounts.set(structuredClone(did), id);
    }
    return id;
  }

  key(recipientKey: string): KeyId {
    return this.#digest(`key ${recipientKey}`).toString('base64url', 0, 12) as KeyId;
  }

  #digest(text: string): Buffer {
    return createHmac('sha256', this.#secret).update(text).digest();
  }
}

const digest = (text: string) => hash('sha256', text, 'base64url').slice(0, DIGEST_LENGTH);

/**
 * A delivery id is the key's id and a digest of the body. Duplicates are judged by its first 43 characters, the dedup
 * id. So for a message with a `messageId`, the digest of that goes first and the body's digest becomes a suffix.
 */
export function deliveryId(key: KeyId, body: string, messageId?: string): string {
  return key + (messageId === undefined ? '' : digest(`name ${JSON.stringify(messageId)}`)) + digest(body);
}

export const isDeliveryId = (text: string) => /^[\w-]{43}(?:[\w-]{27})?$/.test(text);
export const keyOfDelivery = (id: string) => id.slice(0, KEY_ID_LENGTH) as KeyId;
