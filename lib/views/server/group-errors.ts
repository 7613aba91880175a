import { eq } from 'drizzle-orm';
import type { z } from 'zod';
import { compareNames, groupBy, pick } from '../../model/collections';
import { frame, frameOf } from '../../model/frame';
import { each, maybeText, named, number, object, outcome, text, time } from '../../model/shapes';
import { FAILED_OUTCOMES } from '../../model/stats';
import { DAY, floorTo, iso, type Range } from '../../model/time';
import type { CallFilter } from '../../store/calls/filter';
import type { Db } from '../../store/db/database';
import { type ErrorSighting, errorSightings } from '../../store/db/error-schema';
import { readCallsKeptMs } from '../../store/db/retention';
import { readSetting } from '../../store/db/settings';
import { readRuns, type VersionRun } from '../../store/deploys/runs';
import { countErrors, type ErrorCount } from '../../store/errors/count-errors';
import { stepFor, stepsIn, widen } from '../../store/rollups/grains';
import { NARROWING } from './read-tallies';

const MAX_GROUPS = 20;
const TREND_POINTS = 24;

const errorGroupSchema = named(
  'ErrorGroup',
  object({
    outcome,
    message: text.describe(
      'With `…` for its variable parts. As `error`, with the `outcome`, it lists the calls.',
    ),
    calls: number,
    trend: number.array().describe('The calls of each step.'),
    firstAt: time.describe('When the server first had this error, also before the range.'),
    lastAt: time.describe('Its last call in the range.'),
    broughtBy: maybeText.describe(
      'The version on which it first happened, unless no earlier version is known.',
    ),
  }),
);
export type ErrorGroup = z.infer<typeof errorGroupSchema>;

export const errorGroupsSchema = named(
  'ErrorGroups',
  object({
    ...frame,
    countedFrom: time.describe(
      'Later than `from` if there were over 40,000 failures, since only the newest are counted.',
    ),
    keptFrom: time
      .optional()
      .describe('Set if the range begins before this. Older calls have expired, and so are in no group.'),
    stepMs: number,
    groups: errorGroupSchema.array().describe('The 20 with the most calls.'),
    others: object(each(number, 'groups', 'calls')),
  }),
);
export type ErrorGroups = z.infer<typeof errorGroupsSchema>;

const keyOf = (one: Pick<ErrorCount, 'outcome' | 'message'>): string => `${one.outcome} ${one.message}`;
const callsIn = (counts: readonly { calls: number }[]): number =>
  counts.reduce((sum, { calls }) => sum + calls, 0);

/** An error that was there before Tailwatch saw another version is no version's fault. Nor is one from before errors were noted. */
function bringerOf(
  sighting: ErrorSighting | undefined,
  firstAt: number,
  runs: readonly VersionRun[],
  watchedFrom: number,
): string | null {
  if (!sighting || sighting.firstAt > firstAt) return null;
  const run = runs.find(({ version }) => version === sighting.firstVersion);
  return run && run !== runs[0] && run.from >= watchedFrom ? run.version : null;
}

/** `range` is taken as it is, to the millisecond. */
export async function groupErrorsIn(
  db: Db,
  serverId: number,
  asked: { range: Range; stepMs: number; filter: CallFilter },
  now: number,
): Promise<ErrorGroups> {
  const { range, stepMs } = asked;
  const filter = { ...pick(asked.filter, 'tool', 'method', ...NARROWING), outcome: FAILED_OUTCOMES };
  const { counts, from } = await countErrors(db, serverId, { ...asked, filter }, now);
  const all = Array.from(groupBy(counts, keyOf), ([key, own]) => ({
    key,
    own,
    calls: callsIn(own),
  })).toSorted((a, b) => b.calls - a.calls || compareNames(a.key, b.key));
  const [sightings, runs, watchedFrom] =
    all.length > 0
      ? await Promise.all([
          db.select().from(errorSightings).where(eq(errorSightings.serverId, serverId)),
          readRuns(db, serverId),
          readSetting(db, 'upgraded_at'),
        ])
      : [[], [], undefined];
  const sightingOf = new Map(sightings.map((one) => [keyOf(one), one]));
  const steps = stepsIn(range, stepMs);
  const groups = all.slice(0, MAX_GROUPS).map(({ key, own, calls }): ErrorGroup => {
    const sighting = sightingOf.get(key);
    const firstAt = own.reduce((first, one) => Math.min(first, one.firstAt), Infinity);
    const stepsOf = groupBy(own, ({ at }) => at);
    return {
      outcome: own[0]!.outcome,
      message: own[0]!.message,
      calls,
      trend: steps.map((at) => callsIn(stepsOf.get(at) ?? [])),
      firstAt: iso(Math.min(firstAt, sighting?.firstAt ?? Infinity)),
      lastAt: iso(own.reduce((last, one) => Math.max(last, one.lastAt), 0)),
      broughtBy: bringerOf(sighting, firstAt, runs, watchedFrom ?? 0),
    };
  });
  const rest = all.slice(MAX_GROUPS);
  return {
    ...frameOf(range, now),
    countedFrom: iso(from),
    stepMs,
    groups,
    others: { groups: rest.length, calls: callsIn(rest) },
  };
}

/** A server's failures in a range that is widened as for its other figures. */
export async function groupErrors(
  db: Db,
  serverId: number,
  query: CallFilter & { range: Range },
  now: number,
): Promise<ErrorGroups> {
  const range = widen(query.range, now);
  const [groups, keptMs] = await Promise.all([
    groupErrorsIn(db, serverId, { range, stepMs: stepFor(range, TREND_POINTS, now), filter: query }, now),
    readCallsKeptMs(db),
  ]);
  // Calls expire a whole day at a time.
  const keptFrom = floorTo(now - keptMs, DAY);
  return range.from < keptFrom ? { ...groups, keptFrom: iso(keptFrom) } : groups;
}
