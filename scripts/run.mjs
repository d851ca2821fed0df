// Runs the pickup-relay command in a checkout, after its set-up and in the same process, so that signals reach it.
await import('./setup.mjs');
await import('../dist/cli/main.js');
