import { and, eq, gte, inArray, lt, not, type SQL, sql } from 'drizzle-orm';
import type { Outcome } from '../../../protocol/conventions';
import { groupBy, idsOf } from '../../model/collections';
import { patternOf } from '../../model/error-groups';
import { cleanName, NOT_REPORTED } from '../../model/names';
import { PLACE_KEYS } from '../../model/place';
import { DAY, floorTo, HOUR, iso, type Range } from '../../model/time';
import { isAmong, isInSet } from '../db/bulk';
import { epochMs } from '../db/conditions';
import type { Db } from '../db/database';
import { series } from '../db/schema';
import { CALL_AT, CALL_MS, spans, spanTraits } from '../db/span-schema';

/** Calls can be filtered and grouped by these, beside their tool. */
export const TRAITS = ['version', 'client', 'transport', 'instance', ...PLACE_KEYS] as const;
type Trait = (typeof TRAITS)[number];

export interface CallFilter extends Partial<Record<Trait | 'tool' | 'method' | 'trace' | 'error', string>> {
  outcome?: readonly Outcome[];
  minMs?: number;
  maxMs?: number;
  /** Like `minMs`, but only for successes. */
  okMinMs?: number;
  waits?: 'no';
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

/** Of a server's names, those that a filter's name stands for. Letter case matters only where two differ in nothing else. */
export function namesFor(given: string, names: readonly string[]): string[] {
  const name = cleanName(given) ?? '';
  return names.includes(name) ? [name] : names.filter((one) => one.toLowerCase() === name.toLowerCase());
}

/** The series of the filter's tool or method, if it names one. */
export async function readNamedSeries(
  db: Db,
  serverIds: readonly number[],
  { tool, method }: CallFilter,
): Promise<number[] | undefined> {
  const given = method ?? tool;
  if (given === undefined) return undefined;
  const similar = await db
    .select({ id: series.id, serverId: series.serverId, name: series.name })
    .from(series)
    .where(
      and(
        isAmong(series.serverId, serverIds),
        eq(series.kind, method === undefined ? 'tool' : 'method'),
        sql`lower(${series.name}) = lower(${cleanName(given) ?? ''}::text)`,
      ),
    );
  return [...groupBy(similar, ({ serverId }) => serverId).values()].flatMap((own) => {
    const meant = namesFor(
      given,
      own.map(({ name }) => name),
    );
    return idsOf(own.filter(({ name }) => meant.includes(name)));
  });
}

/** The traits of some days that pass the filter, if it asks for any. None of their calls ends after `until`. */
export async function readTraitIds(
  db: Db,
  days: SQL,
  filter: CallFilter,
): Promise<{ ids: string[]; until: number } | undefined> {
  const asked = TRAITS.flatMap((trait) =>
    filter[trait] === undefined
      ? []
      : sql`lower(coalesce(${spanTraits[trait]}, ${NOT_REPORTED}::text)) = lower(${filter[trait]}::text)`,
  );
  if (asked.length === 0) return undefined;
  const [row] = await db
    .select({
      ids: sql<string | null>`string_agg(to_hex(${spanTraits.id}), ' ')`,
      until: sql<number | null>`${epochMs(sql`max(coalesce(until, day + interval '2 days'))`)}`,
    })
    .from(spanTraits)
    .where(and(days, ...asked));
  return { ids: row?.ids?.split(' ') ?? [], until: row?.until ?? 0 };
}

/** Selects the tool calls, or the requests of the filter's method, that pass it. `ids` are what the last two functions give. */
export function callsWhere(
  filter: CallFilter,
  ids: { series?: readonly number[]; traits?: readonly string[] },
): SQL {
  const { tool, method, trace, outcome, minMs, maxMs, okMinMs, waits, error } = filter;
  return and(
    eq(spans.toolCall, method === undefined),
    ids.series && isInSet(spans.seriesId, ids.series),
    ids.traits && isInSet(spans.traitsId, ids.traits),
    outcome && inArray(spans.callOutcome, [...outcome]),
    minMs === undefined ? undefined : gte(CALL_MS, minMs),
    maxMs === undefined ? undefined : lt(CALL_MS, maxMs),
    // Waits for jobs are left out, as they are from the server's latency figures.
    (minMs ?? maxMs ?? waits) === undefined || tool !== undefined ? undefined : not(spans.wait),
    okMinMs === undefined ? undefined : sql`(${spans.callOutcome} <> 'ok' or ${gte(CALL_MS, okMinMs)})`,
    error === undefined ? undefined : sql`coalesce(${spans.error}, '') ~ ${patternOf(error)}::text`,
    trace === undefined ? undefined : eq(spans.traceId, trace),
  )!;
}
