import { setTimeout as sleep } from 'node:timers/promises';

/** Resolves with the first truthy value. Unlike `expect.poll` it returns that value, and says what it waited for. */
export async function until(what, look, timeoutMs = 60_000) {
  const deadline = performance.now() + timeoutMs;
  for (;;) {
    const [{ value, reason }] = await Promise.allSettled([(async () => look())()]);
    if (value) return value;
    if (performance.now() > deadline) throw new Error(`Gave up waiting until ${what}`, { cause: reason });
    await sleep(50);
  }
}
