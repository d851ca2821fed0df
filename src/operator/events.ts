import type { ProblemCode } from '../problems.ts';
import type { AccountId } from '../store/names.ts';

/**
 * Everything that an operator may learn. Each field is a number, a flag, a word from a closed set or a keyed
 * pseudonym, so no type has room for content, a DID, a sendKey or an address. Durations are in milliseconds.
 */
export type RelayEvent =
  | { type: 'message.queued'; account: AccountId; count: number; bytes: number; depth: number; live: boolean }
  | { type: 'message.duplicate'; account: AccountId; count: number }
  | {
      type: 'message.delivered';
      account: AccountId;
      count: number;
      bytes: number;
      via: 'push' | 'poll' | 'redelivery';
      /** The longest wait, since storing, of the messages in this delivery. */
      waitedMs: number;
    }
  | { type: 'message.acknowledged'; account: AccountId; count: number; bytes: number; depth: number; waitedMs: number }
  | { type: 'message.refused'; account?: AccountId; code: ProblemCode }
  | { type: 'message.expired'; account: AccountId; count: number; bytes: number }
  | { type: 'account.enrolled'; account: AccountId }
  | { type: 'account.denied'; account: AccountId; reason: 'closed' | 'rate-limited' | 'store-full' | 'blocked' }
  | { type: 'account.updated'; account: AccountId; added: number; removed: number }
  | { type: 'socket.opened' }
  | { type: 'socket.live'; account: AccountId; live: boolean }
  | { type: 'socket.closed'; code: number; openMs: number }
  | { type: 'store.changed'; state: StoreState };

export type StoreState = 'up' | 'down' | 'nearly-full' | 'full';

export type Emit = (event: RelayEvent) => void;
