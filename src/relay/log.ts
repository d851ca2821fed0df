import type { Readable } from 'node:stream';
import { destination, type Logger, pino } from 'pino';
import pretty from 'pino-pretty';
import { KiB, MiB } from './setting-types.ts';
import type { Settings } from './settings.ts';

/** Where the log is JSON lines, `writeLines` adds some that another process has made. */
export type Log = Logger & { writeLines?(lines: Buffer): unknown };

/** A write costs more than many lines, so they are gathered, for at most 100 ms. */
const GATHERING = { minLength: 16 * KiB, maxWrite: 256 * KiB, periodicFlush: 100, contentMode: 'buffer' } as const;

/** JSON lines, or readable ones at a terminal. A reader that stalls costs lines, never memory or mail. */
export function createLog(level: Settings['logLevel']): Log {
  if (level === 'silent') return pino({ level });
  const options = { level, base: { pid: process.pid } };
  if (process.stdout.isTTY) return pino(options, pretty({ ignore: 'pid', singleLine: true }));
  const output = destination({ dest: 1, sync: false, maxLength: 16 * MiB, ...GATHERING });
  // The types know only text, which costs a pass over all that is gathered for each line.
  const writeLines = (lines: Buffer) => output.write(lines as unknown as string);
  const log = pino(options, { write: (line) => writeLines(Buffer.from(line)) });
  let droppedBytes = 0;
  output.on('drop', (lines) => {
    droppedBytes += lines.length;
  });
  output.on('drain', () => {
    if (droppedBytes > 0) log.warn({ droppedBytes }, 'log lines were dropped because their reader was too slow');
    droppedBytes = 0;
  });
  return Object.assign(log, { writeLines });
}

/** Passes a worker's output on in whole lines. Two processes that wrote to one pipe would mix theirs. */
export function relayLines(source: Readable, log: Log): void {
  let rest = Buffer.alloc(0);
  source.on('data', (chunk: Buffer) => {
    const text = Buffer.concat([rest, chunk]);
    const end = text.lastIndexOf('\n') + 1;
    log.writeLines?.(text.subarray(0, end));
    rest = text.subarray(end);
  });
}

/** An error's message and fields may quote mail, so only its kind and where it was thrown are logged. */
export function logBug(log: Log, error: unknown): void {
  const { name, stack = '', message } = error instanceof Error ? error : new Error();
  const frames = stack.slice(stack.indexOf(message) + message.length).match(/^ {4}at .*$/gm) ?? [];
  log.error({ error: name, at: frames.map((frame) => frame.slice(7)) }, 'internal error');
}
