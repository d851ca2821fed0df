import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { bench, clean } from './bench.ts';
import { startToyMediator } from './toy-mediator.ts';

const TWENTY = '--rate 40 --duration 0.5';
const IMPATIENT = `${TWENTY} --timeout 4`;

const befalling = (fate) => startToyMediator({ onForward: (count) => (count % 10 === 5 ? fate : undefined) });

describe('the harness fails a mediator that', () => {
  test('drops mail', async () => {
    const result = await bench((await befalling('drop')).url, IMPATIENT);
    expect(result.messages).toEqual({ ...clean(20), delivered: 18, acknowledged: 18, lost: 2 });
    expect(result).toMatchObject({ passed: false, failures: ['2 accepted messages were lost'] });
  });

  test('repeats mail, unless that many repeats are allowed', async () => {
    const result = await bench((await befalling('repeat')).url, TWENTY);
    expect(result.messages).toEqual({ ...clean(20), repeated: 2 });
    expect(result.failures).toEqual(['--max-repeated 0 was missed: 2']);
    expect((await bench((await befalling('repeat')).url, `${TWENTY} --max-repeated 2`)).passed).toBe(true);
  });

  test('stores mail and never pushes it', async () => {
    const result = await bench((await befalling('hold')).url, IMPATIENT);
    expect(result.messages).toEqual({ ...clean(20), stalled: 2 });
    expect(result.failures).toEqual(['2 messages stalled for over 4 s']);
  });

  test('hangs for good', async () => {
    const { url } = await startToyMediator({ beforeForward: (count) => count > 5 && new Promise(() => {}) });
    const result = await bench(url, `${IMPATIENT} --in-flight 1`);
    expect(result.messages).toMatchObject({ accepted: 5, lost: 0 });
    expect(result.messages.stalled).toBeGreaterThan(0);
    expect(result.messages.sent + result.messages.unsent).toBe(20);
    expect(result.failures).toContainEqual(expect.stringContaining('never sent'));
  });

  test('hangs while its queues are filled, without waiting for every message in turn', async () => {
    const { url } = await startToyMediator({ beforeForward: () => new Promise(() => {}) });
    const { messages } = await bench(url, '--standing 1000 --rate 1 --timeout 3');
    expect(messages).toMatchObject({ accepted: 0, unsent: 2996 });
  });

  test('pauses, by charging the pause to every message that fell due in it', async () => {
    const { url } = await startToyMediator({ beforeForward: (count) => count === 1 && sleep(2000) });
    const result = await bench(url, `${TWENTY} --in-flight 1 --max-p50 1000`);
    expect(result.messages).toEqual(clean(20));
    expect(result.failures).toEqual([expect.stringContaining('--max-p50 1000 was missed')]);
  });

  test('changes mail', async () => {
    const result = await bench((await befalling('damage')).url, IMPATIENT);
    expect(result.messages).toMatchObject({ delivered: 18, damaged: 2, lost: 2 });
    expect(result.passed).toBe(false);
  });

  test('refuses mail, which is no loss', async () => {
    const result = await bench((await befalling('refuse')).url, TWENTY);
    expect(result.messages).toEqual({ ...clean(18), sent: 20, refused: 2 });
    expect(result).toMatchObject({ refusals: { 'HTTP 429': 2 }, failures: ['--max-refused 0 was missed: 2'] });
  });

  test('keeps acknowledged mail', async () => {
    const result = await bench((await startToyMediator({ keepsAcknowledged: true })).url, TWENTY);
    expect(result.messages.repeated).toBeGreaterThanOrEqual(20);
    expect(result.passed).toBe(false);
  });

  test('deletes mail that was not acknowledged', async () => {
    const result = await bench((await startToyMediator({ deletesOnPush: true })).url, `${TWENTY} --standing 2`);
    expect(result.failures).toEqual(['6 accepted messages were lost']);
  });

  test('closes a live socket', async () => {
    const mediator = await startToyMediator({
      beforeForward: (count) => count === 1 && [...mediator.sockets.clients][0].close(1011),
    });
    const result = await bench(mediator.url, IMPATIENT);
    expect(result.faults['The socket closed with 1011']).toBeGreaterThan(0);
    expect(result.passed).toBe(false);
  });
});
