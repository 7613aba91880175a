import { performance } from 'node:perf_hooks';
import { setImmediate, setTimeout as sleep } from 'node:timers/promises';

// The pauses are limited, since a process that is never idle must still take large bodies.
const MAX_PAUSES = 5;
// A body that has waited this long is part of a backlog, which more pauses would lengthen.
const MAX_WAIT_MS = 1_000;

let queue = Promise.resolve();

async function waitUntilIdle(until: number): Promise<void> {
  for (let pauses = 0; pauses < MAX_PAUSES && performance.now() < until; pauses++) {
    const before = performance.eventLoopUtilization();
    await sleep(1);
    const { active, idle } = performance.eventLoopUtilization(before);
    if (active < idle / 4) return;
  }
}

/** Large bodies are decoded one at a time while the process idles on a long statement, so they delay neither short ones nor pages. */
export function waitForDecodeSlot(): Promise<void> {
  const until = performance.now() + MAX_WAIT_MS;
  return (queue = queue.then(() => setImmediate()).then(() => waitUntilIdle(until)));
}
