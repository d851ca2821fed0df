import { expect, test } from 'vitest';
import { api, watchAccounts } from '../operator/operator.ts';
import { startRelay } from '../support/relay.ts';
import { bench, clean } from './bench.ts';
import { resultOf, startBench } from './command.ts';

const enrolToken = 'a-token-of-more-than-16-characters';

test.each([
  ['live --rate 24 --keys 2 --standing 1', 15],
  ['poll --rate 24 --poll-interval 0.05', 12],
  ['storm --duration 30', 3],
])('%s speaks only v1, accounts for every message and deletes its accounts', async (flags, count) => {
  const relay = await startRelay();
  const accounts = await watchAccounts(relay);
  const result = await bench(relay.url, `${flags} --protocol v1`);
  expect(result).toMatchObject({ protocol: 'v1', failures: [], messages: clean(count) });
  await expect.poll(accounts).toEqual({ enrolled: 3, deleted: 3 });
  const used = (await api(relay, 'overview')).formats.filter(({ forwards, requests }) => forwards + requests > 0);
  expect(used).toMatchObject([{ format: 'v1', forwards: count }]);
});

test('with closed enrolment it takes the token in both versions, and keeps it out of the result', async () => {
  const relay = await startRelay({ enrolToken });
  const accounts = await watchAccounts(relay);
  await expect(bench(relay.url, '--protocol v1')).rejects.toThrow('--enrol-token');
  const results = [
    await bench(`${relay.url}/invitation?token=${enrolToken}`, `--rate 10 --enrol-token ${enrolToken}`),
    await bench(`${relay.url}/invitation/connections?token=${enrolToken}`, '--rate 10'),
  ];
  expect(results).toMatchObject([
    { protocol: 'v2', passed: true },
    { protocol: 'v1', passed: true },
  ]);
  expect(JSON.stringify(results)).not.toContain(enrolToken);
  // The v1 run's question whether accounts can be deleted needs a connection, which here is one more account.
  await expect.poll(accounts).toEqual({ enrolled: 7, deleted: 7 });
});

test('a heavy client gets its accounts at a closed relay too', async () => {
  const result = await resultOf(`heavy --kind attachments --rate 10 --duration 0.5 --enrol-token ${enrolToken}`);
  expect(result).toMatchObject({ passed: true });
});

test("--protocol both shows v1's cost beside v2's, and takes a started relay's token from the environment", async () => {
  const { ended } = startBench('backlog --backlog 200 --protocol both', { RELAY_ENROL_TOKEN: enrolToken });
  const { code, stdout, stderr } = await ended;
  expect(code, stdout + stderr).toBe(0);
  const [reports, table] = stdout.split(/^Side by side +v2 +v1$/m);
  const costs = (text) => [...text.matchAll(/^CPU µs a message +(.*)$/gm)].map(([, cells]) => cells.split(/ +/));
  expect(costs(reports)).toHaveLength(2);
  expect(costs(table)).toEqual([costs(reports).map((cells) => cells.at(-1))]);
});
