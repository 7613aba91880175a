import { performance } from 'node:perf_hooks';
import { setImmediate, setTimeout as sleep } from 'node:timers/promises';

// A process that is never idle must still take large bodies.
const MAX_PAUSES = 5;
// Past this there is a backlog, which pauses would lengthen.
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

/** Large bodies are decoded one at a time, in lulls, so that they fill the database's long statements and delay neither its short ones nor pages. */
export function waitForDecodeSlot(): Promise<void> {
  const until = performance.now() + MAX_WAIT_MS;
  return (queue = queue.then(() => setImmediate()).then(() => waitUntilIdle(until)));
}
