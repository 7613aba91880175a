import { PassThrough } from 'node:stream';
import { expect, test } from 'vitest';
import { outage } from '../lib/store/db/outage';
import { createLog, createReporter } from './log';

function logTo(isTTY, env = {}) {
  const output = Object.assign(new PassThrough(), { isTTY });
  const state = { now: 0, text: '' };
  output.on('data', (chunk) => (state.text += chunk));
  const log = createLog(env, output);
  return { state, output, log, report: createReporter(log, () => state.now) };
}

test('a bug has its stack and no secret, an outage is a warning, and each is said once a minute', async () => {
  const { state, log, report } = logTo(false);
  const cause = new TypeError('cannot use postgres://me:SECRET@db/app');
  report(new Error('Failed query\nparams: SECRET\n    at SECRET', { cause }));
  for (state.now of [0, 30_000, 61_000]) report(outage('the disk is full'));
  log.info('not asked for');
  await expect
    .poll(() => state.text.trim().split('\n').map(JSON.parse))
    .toMatchObject([
      {
        level: 'error',
        msg: 'cannot use postgres://[redacted]@db/app',
        stack: expect.stringContaining('log.test.ts'),
      },
      { level: 'warn', msg: 'the disk is full' },
      { level: 'warn', msg: 'the disk is full' },
    ]);
  expect(state.text).not.toContain('SECRET');
});

test('a terminal gets plain lines, at the level that is set', async () => {
  const { state, log, report } = logTo(true, { TAILWATCH_LOG_LEVEL: ' Info ' });
  log.info('started');
  report(new Error('100%s wrong'));
  await expect.poll(() => state.text).toMatch(/INFO.*started.*\n.*ERROR.*100%s wrong.*\n[^]*\n +at /);
  expect(() => logTo(true, { TAILWATCH_LOG_LEVEL: 'loud' })).toThrow('must be one of error, warn, info');
});

test('a log whose reader has gone raises no exception', () => {
  const { output } = logTo(false);
  expect(() => output.emit('error', new Error('write EPIPE'))).not.toThrow();
});
