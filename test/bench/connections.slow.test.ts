import { spawnSync } from 'node:child_process';
import diagnostics from 'node:diagnostics_channel';
import { expect, onTestFinished, test } from 'vitest';
import { socketFailure } from '../../src/tools/bench/connections.ts';
import { startRelay } from '../support/relay.ts';
import { bench, clean } from './bench.ts';
import { startToyMediator } from './toy-mediator.ts';

const onLinux = test.runIf(process.platform === 'linux');

onLinux.each(['v2', 'v1'])(
  'over %s the sockets take the source addresses in turn, also to reconnect',
  async (protocol) => {
    const { url } = await startRelay();
    const sources = [];
    const record = ({ socket }) => socket.once('connect', () => sources.push(socket.localAddress));
    diagnostics.subscribe('net.client.socket', record);
    onTestFinished(() => void diagnostics.unsubscribe('net.client.socket', record));
    const addresses = '--source-address 127.0.0.2 --source-address 127.0.0.3';
    const result = await bench(url, `storm --duration 30 --protocol ${protocol} ${addresses}`);
    expect(result).toMatchObject({ passed: true, messages: clean(3) });
    const count = (address) => sources.filter((source) => source === address).length;
    expect([count('127.0.0.2'), count('127.0.0.3')]).toEqual([4, 2]);
  },
);

// Binding an address sends nothing to it.
test.each(['203.0.113.7', '2001:db8::7', '0.0.0.0', '::', '224.0.0.1'])(
  '%s is refused before any account is made',
  async (address) => {
    const { url, accounts } = await startToyMediator();
    await expect(bench(url, `--source-address 127.0.0.1 --source-address ${address}`)).rejects.toThrow(
      `--source-address ${address} is no address of this machine`,
    );
    expect(accounts.size).toBe(0);
  },
);

test('too few file descriptors are named at the start', () => {
  const command = `ulimit -n 1000 && exec "$0" dist/cli/main.js bench idle --agents 900 --duration 0.1`;
  const { status, stderr } = spawnSync('sh', ['-c', command, process.execPath], { encoding: 'utf8', timeout: 60_000 });
  expect(stderr).toMatch(
    /^pickup-relay: 900 agents need 1064 file descriptors, and a process may have 1000.*ulimit -n/,
  );
  expect(status).toBe(1);
});

test.each([
  ['', /ECONNRESET.*out of file descriptors.*ulimit -n/],
  ['HTTP/1.1 429 Too Many Requests\r\n\r\n', /429.*RELAY_MAX_SOCKETS_PER_ADDRESS/],
  ['HTTP/1.1 503 Service Unavailable\r\n\r\n', /503.*RELAY_MAX_SOCKETS or/],
])('a socket that is answered %j ends the run with advice', async (answer, advice) => {
  const { url, server } = await startToyMediator();
  server.removeAllListeners('upgrade').on('upgrade', (_, socket) => socket.on('error', () => {}).end(answer));
  await expect(bench(url)).rejects.toThrow(advice);
});

// Linux gives the first code to a socket that is bound, and the second to one that is not.
test.each(['EADDRINUSE', 'EADDRNOTAVAIL'])('%s is explained as a lack of ports', (code) => {
  expect(socketFailure({ code }, '127.0.0.2').message).toMatch(/from 127.0.0.2 .* out of ports.*--source-address/);
});
