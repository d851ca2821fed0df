import { asAgentError, type Reporter } from '../errors.ts';
import { backoff, type Latch, sleep } from '../timing.ts';

/** Repeats a use of storage until it works, and reports its first failure. Undefined if `stop` came first. */
export async function insist<T>(action: () => Promise<T>, stop: Latch, reporter: Reporter): Promise<T | undefined> {
  for (let failures = 0; ; failures++) {
    try {
      return await action();
    } catch (error) {
      if (stop.released) return undefined;
      if (failures === 0) reporter.report(asAgentError(error, 'storage-failed', 'The storage failed'));
      await sleep(backoff(failures), stop);
    }
  }
}
