import { setTimeout as sleep } from 'node:timers/promises';
import { adviseFleet } from '../../advice/advise-fleet';
import type { ToolAdvice } from '../../advice/advise-server';
import type { Db } from '../../store/db/database';

/** Advice is reused for this many times as long as it took to work out. */
const REUSE_FACTOR = 30;
// Prometheus gives a scrape 10 s.
const LONGEST_WAIT_MS = 4_000;

interface Cache {
  advice: ToolAdvice[];
  until: number;
  working?: Promise<void>;
}

const caches = new WeakMap<Db, Cache>();

/** A large fleet's advice takes seconds, so a scrape may get the last that was worked out. */
export async function recentAdvice(db: Db, clock: () => number): Promise<ToolAdvice[]> {
  const cache = caches.get(db) ?? { advice: [], until: 0 };
  caches.set(db, cache);
  const began = clock();
  if (cache.until > began) return cache.advice;
  cache.working ??= adviseFleet(db, {}, began)
    .then(
      ({ advice }) => void Object.assign(cache, { advice, until: began + REUSE_FACTOR * (clock() - began) }),
    )
    .finally(() => (cache.working = undefined));
  await Promise.race([cache.working, sleep(LONGEST_WAIT_MS, undefined, { ref: false })]);
  return cache.advice;
}
