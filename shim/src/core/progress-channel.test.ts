import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { ProgressChannel } from './progress-channel';

beforeEach(() => vi.useFakeTimers());
afterEach(() => vi.useRealTimers());

function channel(token = 't') {
  const sent = [];
  return {
    sent,
    progress: new ProgressChannel({ token, notify: async ({ params }) => sent.push(params) }, Date.now),
  };
}

test('a reply waits for a gap after the last progress, and nothing follows it', async () => {
  const { progress, sent } = channel();
  await progress.report({ progress: 1 });
  let drained = false;
  void progress.drain().then(() => (drained = true));
  await progress.report({ progress: 2 });
  await vi.advanceTimersByTimeAsync(20);
  expect(drained).toBe(false);
  await vi.advanceTimersByTimeAsync(5);
  expect(drained).toBe(true);
  expect(sent).toHaveLength(1);
});

test('a keepalive is sent only after quiet, and is not progress', async () => {
  const { progress, sent } = channel();
  progress.keepAliveEvery(100, true);
  await vi.advanceTimersByTimeAsync(90);
  await progress.report({ progress: 3, total: 4 });
  await vi.advanceTimersByTimeAsync(90);
  expect(sent).toHaveLength(1);
  await vi.advanceTimersByTimeAsync(110);
  expect(sent.map((params) => params.progress > 3 && params.progress < 3.001)).toEqual([false, true, true]);
  expect(progress).toMatchObject({ count: 1, latest: { progress: 3 } });
});

test("the handler's own progress still rises after a keepalive took its value", async () => {
  const { progress } = channel();
  progress.keepAliveEvery(100, true);
  await vi.advanceTimersByTimeAsync(100);
  expect(progress.observe({ progress: 0 })).toBeGreaterThan(0);
});

test('a caller that has gone is no error for the handler', async () => {
  const progress = new ProgressChannel(
    { token: 0, notify: () => Promise.reject(new Error('closed')) },
    Date.now,
  );
  await expect(progress.partial('x')).resolves.toBeUndefined();
});
