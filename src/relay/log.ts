import { destination, type Logger, pino } from 'pino';
import pretty from 'pino-pretty';
import type { Settings } from './settings.ts';

export type Log = Logger;

/** JSON lines, or readable ones at a terminal. A reader that stalls costs lines, never memory or mail. */
export function createLog(level: Settings['logLevel']): Log {
  if (level === 'silent') return pino({ level });
  const options = { level, base: { pid: process.pid } };
  if (process.stdout.isTTY) return pino(options, pretty({ ignore: 'pid', singleLine: true }));
  // A write costs more than many lines, so they are gathered. Up to 4 KiB reach a pipe whole, so workers' lines do not mix.
  const gathering = { minLength: 3800, maxWrite: 4096, periodicFlush: 100 };
  return pino(options, destination({ dest: 1, sync: false, maxLength: 16 * 1024 * 1024, ...gathering }));
}

/** An error's message and fields may quote mail, so only its kind and where it was thrown are logged. */
export function logBug(log: Log, error: unknown): void {
  const { name, stack = '', message } = error instanceof Error ? error : new Error();
  const frames = stack.slice(stack.indexOf(message) + message.length).match(/^ {4}at .*$/gm) ?? [];
  log.error({ error: name, at: frames.map((frame) => frame.slice(7)) }, 'internal error');
}
