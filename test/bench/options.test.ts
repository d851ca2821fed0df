import { expect, test } from 'vitest';
import { parseOptions } from '../../src/tools/bench/options.ts';

test('with no flags it is the headline cycle', () => {
  expect(parseOptions([])).toMatchObject({ scenario: 'live', agents: 500, size: 1024, inFlight: 64, keys: 1 });
});

test.each([
  ['2000', 2000],
  ['1KB', 1000],
  ['100kb', 100_000],
  ['64MB', 64_000_000],
  ['64Mi', 67_108_864],
  [' 1.5 MiB ', 1_572_864],
  ['10M', 10_485_760],
])('reads the size "%s"', (text, size) => {
  expect(parseOptions(['--size', text]).size).toBe(size);
});

test('a repeatable flag collects its values, and any other keeps the last', () => {
  const options = parseOptions(
    'BUSY --pid 1 --pid=2 --node-flag=--a --node-flag=--b --keys 2 --keys 3 --json'.split(' '),
  );
  expect(options).toMatchObject({ scenario: 'busy', pid: [1, 2], nodeFlag: ['--a', '--b'], keys: 3, json: true });
});

test('a start time is read from Unix seconds, or from a time in any zone', () => {
  const start = new Date(Math.ceil(Date.now() / 1000 + 3600) * 1000);
  const anHourEast = new Date(+start + 3_600_000).toISOString().replace('T', ' ').replace('.000Z', '+01:00');
  for (const text of [` ${start / 1000} `, start.toISOString().toLowerCase(), anHourEast]) {
    expect(parseOptions(['--start-at', text]).startAt).toBe(start.toISOString());
  }
});

test('large messages under way fit a default queue', () => {
  const { window, size } = parseOptions(['busy', '--size', '10MB']);
  expect(window * size).toBeLessThan(100 * 1024 * 1024);
});

test.each([
  ['--agents many', '--agents must be a whole number from 1 to 1000000'],
  ['--in-flight 1.5', '--in-flight must be a whole number'],
  ['--size big', '--size must be a size from 1,000 B to 64 MiB'],
  ['--size 999', '--size must be a size from'],
  ['--size 1constructor', '--size must be a size from'],
  ['--html --json', '--html needs a file name'],
  ['constructor', 'There is no scenario "constructor"'],
  ['--protocol v3', '--protocol must be v1, v2 or both'],
  ['sendkey --protocol V1', 'DIDComm v1 works only in these scenarios'],
  ['heavy --protocol both', 'DIDComm v1 works only in these scenarios'],
  ['--protocol both --html a.html', '--html is for one run'],
  ['--start-at 14:00', '--start-at must be Unix seconds, or a time with its zone'],
  ['--start-at 2027-01-31T14:00:00', '--start-at must be Unix seconds, or a time with its zone'],
  ['--start-at 2020-01-31T14:00:00Z', '--start-at has passed'],
  ['--start-at 99999999999999999', '--start-at must be within 24 hours'],
  ['live4 --protocol v1', 'DIDComm v1 works only in these scenarios'],
  ['external', 'needs --forwards'],
  ['--forwards a', '--forwards works only in these scenarios: external'],
  ['external --forwards a --size 1MiB', 'at most 2 GiB'],
  ['--source-address 127.0.0.2 --source-address localhost', '--source-address must be one IP address, and "localhost"'],
  ['poll --source-address 127.0.0.2', 'the poll scenario opens none'],
  ['idle --rate 5', '--rate works only in these scenarios'],
])('refuses %s, and names the cause', (args, message) => {
  expect(() => parseOptions(args.split(' '))).toThrow(message);
});
