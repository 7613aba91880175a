/** What a server's calls were like on the day before, which its status and its lost waiting are measured against. */
import { baselineOf } from '../../alerts/detect/baseline';
import { type Baseline, sliceOf } from '../../alerts/detect/evidence';
import { RULES } from '../../alerts/rules';
import { pick } from '../../model/collections';
import { OUTCOMES } from '../../../protocol/conventions';
import { quantileOf, size } from '../../model/histogram';
import { MIN_SAMPLES, type OutcomeCounts, percentiles } from '../../model/stats';
import { ALL_TOOLS, emptyTally, type Tally } from '../../model/tally';
import { DAY, floorTo, HOUR, MINUTE } from '../../model/time';
import type { Db } from '../../store/db/database';
import { finestWidth } from '../../store/rollups/grains';
import { readTallies } from '../../store/rollups/read';
import type { Question, Remember } from '../../store/rollups/remember';

// The usual figures end this long before the range does, so that an incident's start does not count as usual.
const ENDS_BEFORE_MS = 20 * MINUTE;

export interface UsualCalls {
  outcomes: OutcomeCounts;
  /** How many successes have a duration, and their p99 if they are enough. */
  successes: number;
  successP99Ms: number | null;
  p95Ms: number | null;
  baseline: Baseline;
}

export const usualOf = (tally: Tally): UsualCalls => ({
  outcomes: pick(tally, ...OUTCOMES),
  successes: size(tally.finished),
  successP99Ms: size(tally.finished) < MIN_SAMPLES ? null : quantileOf(tally.finished, 0.99),
  p95Ms: percentiles(tally, 95)[0].ms,
  baseline: baselineOf([sliceOf(0, DAY, tally)], [], RULES),
});

/** `key` and `until` are for whatever is remembered on the strength of these. */
export type Usuals = Omit<Question, 'serverIds'> & { of: (serverId: number) => UsualCalls };

export async function readUsualCalls(
  db: Db,
  remember: Remember,
  serverIds: readonly number[],
  before: number,
  now: number,
): Promise<Usuals> {
  const end = before - ENDS_BEFORE_MS;
  const range = { from: floorTo(end - DAY, DAY), to: floorTo(end, Math.max(HOUR, finestWidth(end, now))) };
  const question = { key: `usual ${range.from} ${range.to}`, until: range.to };
  const of = await remember({ ...question, serverIds }, async (some) => {
    const rows = await readTallies(db, { serverIds: some, seriesIds: [ALL_TOOLS], range });
    const tallies = new Map(rows.map(({ serverId, tally }) => [serverId, tally]));
    return (serverId) => usualOf(tallies.get(serverId) ?? emptyTally());
  });
  return { ...question, of };
}
