import { performance } from 'node:perf_hooks';
import { setImmediate, setTimeout as sleep } from 'node:timers/promises';

// A process that is never idle must still take large bodies.
const MOST_PAUSES = 5;

let turns = Promise.resolve();

async function lull(): Promise<void> {
  for (let pauses = 0; pauses < MOST_PAUSES; pauses++) {
    const before = performance.eventLoopUtilization();
    await sleep(1);
    const { active, idle } = performance.eventLoopUtilization(before);
    if (active < idle / 4) return;
  }
}

/** Large bodies are decoded one at a time, in lulls, so that they fill the database's long statements and delay neither its short ones nor pages. */
export const nextTurn = (): Promise<void> => (turns = turns.then(() => setImmediate()).then(lull));
