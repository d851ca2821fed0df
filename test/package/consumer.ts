// A user's program, compiled and run against the installed package by install.sh.
import { createRelay, type Relay } from 'pickup-relay';
import { createAgent } from 'pickup-relay/agent';

// @ts-expect-error The published types know which options there are.
export const misspelt = () => createRelay({ prot: 0 });

const relay: Relay = await createRelay({ port: 0, dataDir: './data', logLevel: 'silent' });
const agent = await createAgent({ relay: relay.url, storage: './agent' });
const pages = await Promise.all([relay.url, relay.adminUrl].map((url) => fetch(url)));
await agent.close();
await relay.close();
if (pages.some((page) => !page.ok)) throw new Error('The installed relay does not serve its pages');
