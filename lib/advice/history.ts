/** A tool's past as the advice sees it: the calls that count, in periods, and an account of the others. */
import { z } from 'zod';
import { groupBy } from '../model/collections';
import { size } from '../model/histogram';
import { number, object, time } from '../model/shapes';
import { addTally, emptyTally } from '../model/tally';
import { DAY, floorTo, HOUR, iso, type Range } from '../model/time';
import {
  enoughFor,
  type HistoryPeriod,
  type Kind,
  LASTING_MS,
  MAX_HISTORY_MS,
  REASONS,
  USUAL_MS,
} from './choose-samples';
import { HANGING_SHARE } from './hanging';
import { samplesIn } from './observations';
import { runsOf, type Sieve, type Sifted } from './sift';
import { overlaps, rangeOf, samplesOf } from './slices';

export type PeriodStart = Pick<HistoryPeriod, 'from' | 'version'>;

export interface History {
  /** Newest first. */
  periods: HistoryPeriod[];
  /** Oldest first. */
  slices: readonly Sifted[];
  /** An incident or an override is under way, so the newest calls may not be the usual ones. */
  isFrozen: boolean;
}

/** The usual look back, and where its periods begin. They are short where a shift would first show. */
export function weekOf(now: number): { range: Range; starts: number[] } {
  const from = floorTo(now - USUAL_MS, DAY);
  const hours = [2, 6, 24, 48].map((ago) => floorTo(now - ago * HOUR, HOUR));
  return {
    range: { from, to: floorTo(now, HOUR) + 2 * HOUR },
    starts: [...hours, floorTo(now - LASTING_MS.faster, DAY), floorTo(now - 5 * DAY, DAY), from],
  };
}

export const olderOf = (now: number): Range => ({
  from: floorTo(now - MAX_HISTORY_MS, DAY),
  to: weekOf(now).range.from,
});

/** Whether the week has too few calls, or so many timeouts that it matters what longer limits once did for them. */
export function needsOlder({ periods }: History, kind: Kind): boolean {
  const samples = periods.reduce((sum, { tally }) => sum + samplesIn(tally), 0);
  const timeouts = periods.reduce((sum, { tally }) => sum + size(tally.timedOut), 0);
  return samples < enoughFor(kind) || timeouts > HANGING_SHARE * samples;
}

export function historyOf(
  slices: readonly Sifted[],
  { leftOut, now }: Pick<Sieve, 'leftOut' | 'now'>,
  deploys: readonly PeriodStart[],
): History {
  const week = weekOf(now);
  // Older days with no calls say nothing, and most are such.
  const days = slices.filter(({ from }) => from < week.range.from).map(({ from }) => floorTo(from, DAY));
  const all: PeriodStart[] = [
    ...[...week.starts, ...days].map((from) => ({ from })),
    ...deploys.toSorted((a, b) => Number(!!a.version) - Number(!!b.version)),
  ];
  const starts = [...new Map(all.map((start) => [start.from, start])).values()].toSorted(
    (a, b) => b.from - a.from,
  );
  const kept = groupBy(
    slices.filter(({ reason }) => !reason),
    (slice) => starts.find(({ from }) => from <= slice.from),
  );
  return {
    periods: starts.map((start) => {
      const tallies = (kept.get(start) ?? []).map(({ tally }) => tally);
      return { ...start, tally: tallies.length === 1 ? tallies[0]! : tallies.reduce(addTally, emptyTally()) };
    }),
    slices,
    // A limit that is always too short keeps an alert firing, and must be free to rise.
    isFrozen: leftOut.some(
      (period) =>
        period.isOn &&
        (period.reason !== 'incident' || !slices.some((slice) => slice.isChronic && overlaps(slice, period))),
    ),
  };
}

export const leftOutSchema = object({
  reason: z.enum(REASONS),
  calls: number,
  periods: number.describe('How many separate periods they are from.'),
  latest: object({ from: time, to: time }),
});

/** What was left out from this time on. */
export function leftOutSince(
  { slices }: History,
  from: number,
  now: number,
): z.infer<typeof leftOutSchema>[] {
  const since = slices.filter((slice) => slice.from >= from);
  return REASONS.flatMap((reason) => {
    const runs = runsOf(since, reason);
    if (runs.length === 0) return [];
    const latest = rangeOf(runs.at(-1)!);
    return {
      reason,
      calls: samplesOf(runs.flat()),
      periods: runs.length,
      latest: { from: iso(latest.from), to: iso(Math.min(latest.to, now)) },
    };
  });
}
