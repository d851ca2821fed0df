import { defineConfig } from 'vitest/config';

/** Tests that take long, or that need more than Node and Redis. Only `npm run test:full` runs them. */
const SLOW = ['test/**/*.slow.test.ts', 'test/{faults,browser,soak}/**/*.test.ts'];

/** Tests that mock no module and change no global, so that their files can share a process and its imports. */
const UNISOLATED = [
  'test/{docs,live,moving,operator,protocols,push,relay,source,store,transport}/**/*.test.ts',
  'test/agent/!(recipients).test.ts',
  'test/limits/!(gathering).test.ts',
];

const limits = { testTimeout: 60_000, hookTimeout: 60_000, expect: { poll: { timeout: 20_000, interval: 25 } } };

export default defineConfig({
  test: {
    globalSetup: 'test/support/build.ts',
    maxWorkers: 2,
    projects: [
      { test: { ...limits, name: 'quick', include: ['test/**/*.test.ts'], exclude: [...SLOW, ...UNISOLATED] } },
      { test: { ...limits, name: 'quick-unisolated', include: UNISOLATED, exclude: SLOW, isolate: false } },
      { test: { ...limits, name: 'slow', include: SLOW } },
    ],
  },
});
