/** Counts an incident's calls by each dimension. */
import { and, eq, sql } from 'drizzle-orm';
import type { Outcome } from '../../../protocol/conventions';
import { groupBy } from '../../model/collections';
import { totalOf } from '../../model/clients-at-fault';
import type { Share } from '../../model/g-statistic';
import type { Range } from '../../model/time';
import { callsWhere, requestsIn } from '../../store/calls/filter';
import type { Db } from '../../store/db/database';
import { CALL_AT, series, spans, spanTraits } from '../../store/db/schema';
import { runningOn } from '../../store/live/running';
import type { NamedServer } from '../../store/servers/find-server';
import { readInstances } from '../../store/servers/instances';
import { type Dimension, DIMENSIONS, type Part } from './blame';
import { badFilter, scopeFilter, type Symptom } from './symptom';

/** A sample is this many requests at most, in runs that are spread evenly over its range. */
const SAMPLE = { requests: 5_000, runs: 10 };

/** Calls that are alike in every dimension, and in how they ended. */
export interface CallGroup extends Record<Dimension, string | null>, Share {
  outcome: Outcome | 'stuck';
}

/**
 * With a limit, only the range's first requests are read. It counts those of other tools and methods too, or the
 * search for a rare tool's calls would have no bound.
 */
export async function groupCalls(
  db: Db,
  serverId: number,
  range: Range,
  symptom: Symptom,
  limit?: number,
): Promise<{ groups: CallGroup[]; isWhole: boolean }> {
  const every = db
    .select({
      seriesId: spans.seriesId,
      traitsId: spans.traitsId,
      role: spans.role,
      outcome: spans.callOutcome,
      isOwn: sql<boolean>`${callsWhere(range, scopeFilter(symptom))}`.as('is_own'),
      isBad: sql<boolean>`${callsWhere(range, badFilter(symptom))}`.as('is_bad'),
    })
    .from(spans)
    .where(and(eq(spans.serverId, serverId), requestsIn(range)));
  const chosen = (limit === undefined ? every : every.orderBy(CALL_AT).limit(limit)).as('chosen');
  // Calls are counted before the joins, which then have few rows to make.
  const counts = db
    .select({
      seriesId: chosen.seriesId,
      traitsId: chosen.traitsId,
      role: chosen.role,
      outcome: chosen.outcome,
      isOwn: sql<boolean>`${chosen.isOwn}`.as('own'),
      calls: sql<number>`count(*)::int`.as('calls'),
      bad: sql<number>`count(*) filter (where ${chosen.isBad})::int`.as('bad'),
    })
    .from(chosen)
    .groupBy(sql`1, 2, 3, 4, 5`)
    .as('counts');
  const rows = await db
    .select({
      tool: series.name,
      version: spanTraits.version,
      client: spanTraits.client,
      transport: spanTraits.transport,
      instance: sql<string | null>`case when ${counts.role} <> 'client' then ${spanTraits.instance} end`,
      outcome: sql<Outcome>`${counts.outcome}`,
      isOwn: counts.isOwn,
      calls: counts.calls,
      bad: counts.bad,
    })
    .from(counts)
    .innerJoin(series, eq(series.id, counts.seriesId))
    .leftJoin(spanTraits, eq(spanTraits.id, counts.traitsId));
  return { groups: rows.filter(({ isOwn }) => isOwn), isWhole: totalOf(rows).calls < (limit ?? Infinity) };
}

/** All the range's calls, or a sample if they are many. It takes about as long however many there are. */
export async function sampleCalls(
  db: Db,
  serverId: number,
  range: Range,
  symptom: Symptom,
): ReturnType<typeof groupCalls> {
  const first = await groupCalls(db, serverId, range, symptom, SAMPLE.requests + 1);
  if (first.isWhole) return first;
  const edge = (run: number): number =>
    range.from + Math.round(((range.to - range.from) * run) / SAMPLE.runs);
  const groups: CallGroup[] = [];
  // The runs are read one by one, so that the embedded database is never held for long.
  for (let run = 0; run < SAMPLE.runs; run++) {
    const part = { from: edge(run), to: edge(run + 1) };
    groups.push(...(await groupCalls(db, serverId, part, symptom, SAMPLE.requests / SAMPLE.runs)).groups);
  }
  return { groups, isWhole: false };
}

/** These have not ended, and so are in no table. */
export async function stuckCallsOn(db: Db, server: NamedServer, now: number): Promise<CallGroup[]> {
  const instances = await readInstances(db, [server.id], now);
  const { calls } = await runningOn(db, [server], instances, now, 'suspects');
  return calls
    .filter(({ stuck }) => stuck)
    .map(({ tool, client, instance }) => {
      const { version = null, transport = null } = instances.find((one) => one.instance === instance) ?? {};
      return { tool, client, instance, version, transport, outcome: 'stuck', calls: 1, bad: 1 };
    });
}

/** The most bad calls come first. Values that differ only in case are one part, as they are to a filter. */
export function partsOf(groups: readonly CallGroup[]): Record<Dimension, Part[]> {
  const partsBy = (dimension: Dimension): Part[] =>
    Array.from(groupBy(groups, (group) => group[dimension]?.toLowerCase()).values(), (own) => ({
      value: own.map((group) => group[dimension]).reduce((first, value) => (value! < first! ? value : first)),
      ...totalOf(own),
    })).toSorted((a, b) => b.bad - a.bad || b.calls - a.calls);
  return Object.fromEntries(DIMENSIONS.map((key) => [key, partsBy(key)])) as Record<Dimension, Part[]>;
}
