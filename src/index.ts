export { createRelay, type Relay } from './relay/relay.ts';
export type { RelayOptions } from './relay/settings.ts';
