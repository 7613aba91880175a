import { HOUR, MINUTE, type Range } from '../model/time';
import type { Db } from '../store/db/database';
import { BASELINE_MS, baselineOf, NO_BASELINE, overlaps } from './detect/baseline';
import { type Baseline, LEAST_WINDOW_CALLS, type Slice } from './detect/evidence';
import { readMinutes, seriesKey, windowStart } from './read-slices';

const RELEARN = { smallBelowCalls: 1_000, smallMs: MINUTE, largeMs: 10 * MINUTE };
// Each reads a day of rollups. In an outage of the whole fleet, the last half hour must do for the rest at first.
const LESSONS_A_ROUND = 20;

export interface Learned {
  baseline: Baseline;
  /** The last few calls before the last half hour, newest first. They are left out of the baseline. */
  tail: Slice[];
}

/** Remembers baselines, and spreads the work of learning them over rounds. */
export class Habits {
  readonly #known = new Map<string, Learned & { until: number }>();
  #lessonsLeft = 0;

  constructor(private readonly db: Db) {}

  newRound(now: number): void {
    this.#lessonsLeft = LESSONS_A_ROUND;
    for (const [key, { until }] of this.#known) if (until < now - HOUR) this.#known.delete(key);
  }

  async of(serverId: number, seriesId: number, incidents: readonly Range[], now: number): Promise<Learned> {
    const key = seriesKey(serverId, seriesId);
    const known = this.#known.get(key);
    if ((known && known.until > now) || this.#lessonsLeft-- <= 0)
      return known ?? { baseline: NO_BASELINE, tail: [] };

    const to = windowStart(now);
    const past = await readMinutes(this.db, serverId, seriesId, { from: to - BASELINE_MS, to });
    let calls = 0;
    const tail = past.filter((slice) => (calls += slice.calls) <= LEAST_WINDOW_CALLS);
    const baseline = baselineOf(past.slice(tail.length), incidents);
    const until = now + (baseline.bad.of < RELEARN.smallBelowCalls ? RELEARN.smallMs : RELEARN.largeMs);
    const learned = {
      baseline,
      tail: tail.filter((slice) => !incidents.some((incident) => overlaps(slice, incident))),
      until,
    };
    this.#known.set(key, learned);
    return learned;
  }
}
