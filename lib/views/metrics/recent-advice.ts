import { setTimeout as sleep } from 'node:timers/promises';
import { adviseFleet } from '../../advice/advise-fleet';
import type { ToolAdvice } from '../../advice/advise-server';
import type { Db } from '../../store/db/database';

/** Advice is worked out anew once it is this many times older than that took. */
const REST = 30;
// Prometheus gives a scrape 10 s.
const LONGEST_WAIT_MS = 4_000;

interface Memory {
  advice: ToolAdvice[];
  until: number;
  working?: Promise<void>;
}

const memories = new WeakMap<Db, Memory>();

/** A large fleet's advice takes seconds, so a scrape may get the last that was worked out. */
export async function recentAdvice(db: Db, clock: () => number): Promise<ToolAdvice[]> {
  const memory = memories.get(db) ?? { advice: [], until: 0 };
  memories.set(db, memory);
  const began = clock();
  if (memory.until > began) return memory.advice;
  memory.working ??= adviseFleet(db, {}, began)
    .then(({ advice }) => void Object.assign(memory, { advice, until: began + REST * (clock() - began) }))
    .finally(() => (memory.working = undefined));
  await Promise.race([memory.working, sleep(LONGEST_WAIT_MS, undefined, { ref: false })]);
  return memory.advice;
}
