import { HOUR, MINUTE, type Range } from '../model/time';
import type { Db } from '../store/db/database';
import { BASELINE_MS, baselineOf, NO_BASELINE, outside, usualRate } from './detect/baseline';
import { type Baseline, MIN_WINDOW_CALLS, type Slice } from './detect/evidence';
import type { Rule } from './detect/rule';
import { readMinutes, seriesKey, windowStart } from './read-slices';
import { timeoutSpike } from './rules/timeout-spike';

// A baseline that rests on few calls changes fast, so it is learned again sooner.
const RELEARN = { smallBelowCalls: 1_000, smallMs: MINUTE, largeMs: 10 * MINUTE };
// Learning a baseline reads a day of rollups. When a whole fleet fails, most scopes are first judged without one.
const MAX_READS_PER_ROUND = 20;

interface Learned {
  baseline: Baseline;
  /** The last few calls before the last half hour, newest first. They are left out of the baseline. */
  tail: Slice[];
}

/** Remembers baselines, and spreads the work of learning them over rounds. */
export class BaselineCache {
  readonly #known = new Map<string, Learned & { until: number }>();
  #readsLeft = 0;

  constructor(
    private readonly db: Db,
    private readonly rules: readonly Rule[],
  ) {}

  newRound(now: number): void {
    this.#readsLeft = MAX_READS_PER_ROUND;
    for (const [key, { until }] of this.#known) if (until < now - HOUR) this.#known.delete(key);
  }

  async get(serverId: number, seriesId: number, incidents: readonly Range[], now: number): Promise<Learned> {
    const key = seriesKey(serverId, seriesId);
    const known = this.#known.get(key);
    if ((known && known.until > now) || this.#readsLeft-- <= 0)
      return known ?? { baseline: NO_BASELINE, tail: [] };

    const to = windowStart(now);
    const past = await readMinutes(this.db, serverId, seriesId, { from: to - BASELINE_MS, to });
    let calls = 0;
    const tail = past.filter((slice) => (calls += slice.calls) <= MIN_WINDOW_CALLS);
    const baseline = baselineOf(past.slice(tail.length), incidents, this.rules);
    const learnedFrom = usualRate({ baseline }, timeoutSpike.name).of;
    const until = now + (learnedFrom < RELEARN.smallBelowCalls ? RELEARN.smallMs : RELEARN.largeMs);
    const learned = { baseline, tail: outside(incidents, tail), until };
    this.#known.set(key, learned);
    return learned;
  }
}
