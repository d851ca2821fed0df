import { setTimeout as sleep } from 'node:timers/promises';

/** Like `expect.poll`, for code that also runs outside a test. Resolves with the first truthy value. */
export async function until(what, look, timeoutMs = 45_000) {
  const deadline = performance.now() + timeoutMs;
  for (;;) {
    const [{ value, reason }] = await Promise.allSettled([(async () => look())()]);
    if (value) return value;
    if (performance.now() > deadline) throw new Error(`Gave up waiting until ${what}`, { cause: reason });
    await sleep(25);
  }
}
