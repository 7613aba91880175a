import { defineConfig } from 'vitest/config';
import { QUICK_START } from './test/support/quick-start.ts';

const DEMO = 'test/slow/demo.test.ts';

const inRealTime = {
  testTimeout: 60_000,
  hookTimeout: 120_000,
  expect: { poll: { timeout: 30_000, interval: 25 } },
};

export default defineConfig({
  test: {
    maxWorkers: 3,
    projects: [
      {
        test: {
          name: 'unit',
          isolate: false,
          testTimeout: 60_000,
          include: ['{protocol,lib,cli,shim/src}/**/*.test.ts'],
        },
      },
      { test: { name: 'shim', include: ['shim/test/*.test.ts'], ...inRealTime } },
      {
        test: {
          name: 'app',
          execArgv: QUICK_START,
          isolate: false,
          include: ['test/*.test.ts'],
          globalSetup: 'test/support/postgres.ts',
          ...inRealTime,
        },
      },
      {
        test: {
          name: 'slow',
          execArgv: QUICK_START,
          include: ['test/slow/*.test.ts'],
          exclude: [DEMO],
          globalSetup: 'test/support/postgres.ts',
          ...inRealTime,
          testTimeout: 600_000,
        },
      },
      { test: { name: 'demo', include: [DEMO], ...inRealTime, testTimeout: 600_000 } },
    ],
  },
});
