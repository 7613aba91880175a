import { afterEach, expect, test } from 'vitest';
import { cleanUp } from '../shim/test/support/harness';
import { startReceiver } from '../shim/test/support/receiver';
import { summaryOf } from './support/conformance';

afterEach(cleanUp);

test('the conformance suite gives the same results with and without the shim', async () => {
  const receiver = await startReceiver();
  const [bare, shimmed] = await Promise.all([
    summaryOf({}),
    summaryOf({ SHIM: '1', TAILWATCH_ENDPOINT: receiver.endpoint }),
  ]);
  expect(shimmed).toEqual(bare);
  const exercised = [
    'server-initialize',
    'tools-call-error',
    'tools-call-with-progress',
    'tools-call-with-logging',
    'tools-call-sampling',
    'tools-call-elicitation',
  ];
  for (const scenario of exercised) expect(bare).toContainEqual(expect.stringContaining(`✓ ${scenario}:`));
  await expect.poll(() => receiver.outcomes('test_error_handling')).toEqual(['error']);
});
