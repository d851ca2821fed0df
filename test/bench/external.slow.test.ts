import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { PassThrough } from 'node:stream';
import { expect, test } from 'vitest';
import { startRelay, temporaryFolder } from '../support/relay.ts';
import { bench, clean } from './bench.ts';
import { startToyMediator, withFault } from './toy-mediator.ts';

/** Does what another tool would: it follows the bench's instruction for the first `count` of ten lines. */
async function postLines(target, { count = 10, flags = '', accepted }) {
  const folder = temporaryFolder();
  const stderr = new PassThrough().setEncoding('utf8');
  const given = `external --forwards ${folder}/f --messages 10 --duration 60 ${flags}`;
  const running = bench(target, accepted ? `${given} --accepted ${folder}/a` : given, stderr);
  let said = '';
  stderr.on('data', (text) => (said += text));
  await expect.poll(() => existsSync(`${folder}/f`) && said, { timeout: 45_000 }).toContain('Post each');
  const [, url, type] = /lines of \S+ to (\S+) as (\S+)/.exec(said);
  const lines = readFileSync(`${folder}/f`, 'utf8').trimEnd().split('\n');
  expect(lines).toHaveLength(10);
  if (accepted) writeFileSync(`${folder}/a`, accepted);
  const post = (body) => fetch(url, { method: 'POST', body, headers: { 'content-type': type } });
  await Promise.all(lines.slice(0, count).map(post));
  const result = await running;
  expect(readdirSync(folder)).toEqual(accepted ? ['a'] : []);
  return result;
}

test.each(['v2', 'v1'])('forwards over %s that another tool posts are all accounted for', async (protocol) => {
  const result = await postLines((await startRelay()).url, { flags: `--protocol ${protocol}` });
  expect(result).toMatchObject({ passed: true, protocol, messages: clean(10), notArrived: 0 });
});

test('a forward that never arrives fails the run, and is not called lost', async () => {
  const result = await postLines((await withFault('drop')).url, { flags: '--timeout 3' });
  expect(result).toMatchObject({ messages: clean(9), failures: ['--max-not-arrived 0 was missed: 1'] });
});

test('the silence that ends a run is in none of its figures', async () => {
  const flags = '--timeout 3 --max-not-arrived 9';
  const { timeline, harness, passed } = await postLines((await startToyMediator()).url, { count: 1, flags });
  expect(passed).toBe(true);
  expect(timeline.slice(1).at(-1)?.perSecond).not.toBe(0);
  expect(harness.cores).toBeLessThanOrEqual(Math.max(...timeline.map(({ harnessCores }) => harnessCores)) + 1e-9);
});

test("the other tool's list tells a lost forward from one that was not posted", async () => {
  const accepted = '1\r\n2\r\n3\r\n4\r\n5\r\n6\r\n6\r\n';
  const result = await postLines((await withFault('drop')).url, { count: 6, flags: '--timeout 3', accepted });
  expect(result).toMatchObject({ notArrived: 4, failures: ['1 accepted messages were lost'] });
});

test('a run to which nothing is posted ends and fails, and a list that is not of line numbers is named', async () => {
  const folder = temporaryFolder();
  writeFileSync(`${folder}/a`, '0\n1\n');
  const flags = `external --forwards ${folder}/f --accepted ${folder}/a --messages 2 --duration 0.1`;
  expect((await bench((await startToyMediator()).url, flags)).failures).toEqual([
    'No message was accepted',
    expect.stringContaining('must hold only line numbers from 1 to 2'),
  ]);
});
