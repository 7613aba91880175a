import { setTimeout as sleep } from 'node:timers/promises';

/** Runs `task` again `intervalMs` after each run. The returned function stops it, and waits for the run in progress. */
export function repeat(
  intervalMs: number,
  task: () => Promise<unknown>,
  report: (error: unknown) => void,
): () => Promise<void> {
  const stopping = new AbortController();
  const loop = (async () => {
    while (await sleep(intervalMs, true, { signal: stopping.signal }).catch(() => false))
      await task().catch(report);
  })();
  return () => {
    stopping.abort();
    return loop;
  };
}
