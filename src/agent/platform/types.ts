/** The part of abstract-level that the agent uses. Each call names its encodings, so the database's own do not matter. */
export interface Database {
  open(): Promise<void>;
  getMany(keys: string[], options: object): Promise<unknown[]>;
  keys(range: Range): { all(): Promise<unknown[]> };
  values(range: Range): { all(): Promise<unknown[]> };
  batch(changes: Change[], options: object): Promise<void>;
}

export type Range = { gt: string; lt: string };

export type Change = { type: 'put'; key: string; value: string } | { type: 'del'; key: string };

export interface OpenDatabase {
  database: Omit<Database, 'open'>;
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
