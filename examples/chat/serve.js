import { createRelay } from 'pickup-relay';
import { servePage } from './page-server.js';

// The browser keeps each agent under the page's origin, so the port and the relay's data stay the same between runs.
const relay = await createRelay({ port: 0, dataDir: 'data/chat-example', logLevel: 'silent' });
const page = await servePage({ relay: relay.url, port: Number(process.env.PORT ?? 5173) }).catch(async (error) => {
  await relay.close();
  throw error;
});
console.log(`Open ${page.url} and join. Ctrl-C stops the page and its relay.`);

const stop = () => Promise.all([page.close(), relay.close()]);
process.once('SIGINT', stop).once('SIGTERM', stop);
