import { setTimeout as sleep } from 'node:timers/promises';

/** A slow run does not put the next one off, so a busy dashboard still pages on time. But it always leaves others half the interval. */
export const pauseAfter = (tookMs: number, intervalMs: number): number =>
  Math.max(intervalMs - tookMs, intervalMs / 2);

/** Runs `task` every `intervalMs`. The returned function stops it, and waits for the run in progress. */
export function repeat(
  intervalMs: number,
  task: () => Promise<unknown>,
  report: (error: unknown) => void,
): () => Promise<void> {
  const stopping = new AbortController();
  const loop = (async () => {
    let pauseMs = intervalMs;
    while (await sleep(pauseMs, true, { signal: stopping.signal }).catch(() => false)) {
      const began = performance.now();
      await task().catch(report);
      pauseMs = pauseAfter(performance.now() - began, intervalMs);
    }
  })();
  return () => {
    stopping.abort();
    return loop;
  };
}
