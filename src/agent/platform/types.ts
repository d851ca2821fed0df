import type { AbstractLevel } from 'abstract-level';

/** The part of abstract-level that the agent uses. Every implementation has it, whatever its encodings. */
// biome-ignore lint/suspicious/noExplicitAny: the agent names its own encodings in each call
export type Database = Pick<AbstractLevel<any, any, any>, 'open' | 'close' | 'get' | 'keys' | 'values'> & {
  batch(operations: Change[], options: object): Promise<void>;
};

export type Change = { type: 'put'; key: string; value: string } | { type: 'del'; key: string };

export interface OpenDatabase {
  database: Database;
  /** Makes the database safe to write to again after a write has failed. */
  recover?(): Promise<void>;
  close?(): Promise<void>;
}

export interface Socket {
  send(text: string): void;
  /** Ends the socket without waiting for the other side, which may be gone. */
  drop(): void;
}

export interface SocketEvents {
  open(): void;
  frame(text: string): void;
  close(code: number): void;
}
