import { and, eq, gte, inArray, lt, not, type SQL, sql } from 'drizzle-orm';
import type { Outcome } from '../../../protocol/conventions';
import { cleanName } from '../../model/names';
import { PLACE_KEYS } from '../../model/place';
import { DAY, floorTo, HOUR, iso, type Range } from '../../model/time';
import { isInSet } from '../db/bulk';
import { CALL_AT, CALL_MS, series, spans, spanTraits } from '../db/schema';

/** Calls can be filtered and grouped by these, beside their tool. */
export const TRAITS = ['version', 'client', 'transport', 'instance', ...PLACE_KEYS] as const;
type Trait = (typeof TRAITS)[number];

export interface CallFilter extends Partial<Record<Trait | 'tool' | 'method' | 'trace', string>> {
  outcome?: readonly Outcome[];
  minMs?: number;
  maxMs?: number;
}

/** The first partition that can hold a call of the range. Its row ends less than an hour before the call does. */
export const firstDayOf = ({ from }: Range): number => floorTo(Math.max(0, from - HOUR), DAY);

export const traitsIn = (range: Range): SQL => gte(spanTraits.day, firstDayOf(range));

export const endedIn = ({ from, to }: Range): SQL =>
  sql`${CALL_AT} >= ${iso(from)}::timestamptz and ${CALL_AT} < ${iso(to)}::timestamptz`;

/** Selects the one marked row of each request, of any method, that ended in a range. */
export const requestsIn = (range: Range): SQL =>
  // The first condition is worded as in the partial index, so that Postgres uses it.
  and(sql`${spans.callOutcome} is not null`, endedIn(range), gte(spans.day, firstDayOf(range)))!;

/** Selects the series that have the filter's tool or method as their name, if it has one. */
export function seriesWhere({ tool, method }: CallFilter): SQL | undefined {
  const name = method ?? tool;
  return name === undefined ? undefined : sql`lower(${series.name}) = lower(${cleanName(name) ?? ''}::text)`;
}

/** Selects the traits that pass the filter, if it asks for any. */
export const traitsWhere = (filter: CallFilter): SQL | undefined =>
  and(
    ...TRAITS.map((trait) =>
      filter[trait] === undefined
        ? undefined
        : sql`lower(${spanTraits[trait]}) = lower(${filter[trait]}::text)`,
    ),
  );

/** Selects the tool calls, or the requests of the filter's method, that pass it. `ids` are what the last two functions select. */
export function callsWhere(
  filter: CallFilter,
  ids: { series?: readonly number[]; traits?: readonly string[] },
): SQL {
  const { tool, method, trace, outcome, minMs, maxMs } = filter;
  return and(
    eq(spans.toolCall, method === undefined),
    ids.series && isInSet(spans.seriesId, ids.series),
    ids.traits && isInSet(spans.traitsId, ids.traits),
    outcome && inArray(spans.callOutcome, [...outcome]),
    minMs === undefined ? undefined : gte(CALL_MS, minMs),
    maxMs === undefined ? undefined : lt(CALL_MS, maxMs),
    // Waits for jobs are left out, as they are from the server's latency figures.
    (minMs ?? maxMs) === undefined || tool !== undefined ? undefined : not(spans.wait),
    trace === undefined ? undefined : eq(spans.traceId, trace),
  )!;
}
