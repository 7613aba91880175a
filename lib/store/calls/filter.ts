import { and, eq, gte, inArray, lt, not, type SQL, sql } from 'drizzle-orm';
import type { Outcome } from '../../../protocol/conventions';
import { cleanName } from '../../model/names';
import { DAY, floorTo, HOUR, iso, type Range } from '../../model/time';
import { CALL_AT, CALL_MS, series, spans, spanTraits } from '../db/schema';

/** Calls can be filtered and grouped by these, beside their tool. */
export const TRAITS = ['version', 'client', 'transport', 'instance'] as const;
type Trait = (typeof TRAITS)[number];

export interface CallFilter extends Partial<Record<Trait | 'tool' | 'method' | 'trace', string>> {
  outcome?: readonly Outcome[];
  minMs?: number;
  maxMs?: number;
}

const firstDayOf = ({ from }: Range): number => floorTo(Math.max(0, from - HOUR), DAY);

export const traitsIn = (range: Range): SQL => gte(spanTraits.day, firstDayOf(range));

export const traitsWhere = (range: Range, condition: SQL): SQL =>
  sql`${spans.traitsId} in (select id from ${spanTraits} where ${traitsIn(range)} and ${condition})`;

export const endedIn = ({ from, to }: Range): SQL =>
  sql`${CALL_AT} >= ${iso(from)}::timestamptz and ${CALL_AT} < ${iso(to)}::timestamptz`;

/** Selects the one marked row of each request, of any method, that ended in a range. */
export const requestsIn = (range: Range): SQL =>
  // The first condition is worded as in the partial index, so that Postgres uses it.
  and(sql`${spans.callOutcome} is not null`, endedIn(range), gte(spans.day, firstDayOf(range)))!;

/** Selects the tool calls among them, or the requests of the filter's method. */
export function callsWhere(range: Range, filter: CallFilter = {}): SQL {
  const { tool, method, trace, outcome, minMs, maxMs } = filter;
  const name = method ?? tool;
  return and(
    requestsIn(range),
    // This is worded as in a partial index too.
    outcome && !outcome.includes('ok') ? sql`${spans.callOutcome} <> 'ok'` : undefined,
    eq(spans.toolCall, method === undefined),
    name === undefined
      ? undefined
      : sql`${spans.seriesId} in (select id from ${series} where lower(name) = lower(${cleanName(name) ?? ''}::text))`,
    outcome && inArray(spans.callOutcome, [...outcome]),
    minMs === undefined ? undefined : gte(CALL_MS, minMs),
    maxMs === undefined ? undefined : lt(CALL_MS, maxMs),
    // Waits for jobs are left out, as they are from the server's latency figures.
    (minMs ?? maxMs) === undefined || tool !== undefined ? undefined : not(spans.wait),
    trace === undefined ? undefined : eq(spans.traceId, trace),
    ...TRAITS.map((trait) =>
      filter[trait] === undefined
        ? undefined
        : traitsWhere(range, sql`lower(${spanTraits[trait]}) = lower(${filter[trait]}::text)`),
    ),
  )!;
}
