/** The counters and histograms of calls. A server's lines are written again only once it has had a call. */
import { and, not, or, eq, type SQL, sql } from 'drizzle-orm';
import { type Outcome, OUTCOMES } from '../../../protocol/conventions';
import { groupBy, keysWith, pick } from '../../model/collections';
import { OTHER } from '../../model/names';
import { attemptsIn } from '../../model/stats';
import { ALL_TOOLS } from '../../model/tally';
import type { FailureKind } from '../../model/visibility';
import { isAmong, isInSet } from '../../store/db/bulk';
import type { Db } from '../../store/db/database';
import { series } from '../../store/db/schema';
import { totals } from '../../store/db/rollup-schema';
import { recall } from '../../store/rollups/remember';
import {
  blindKey,
  bucketKey,
  BUCKETS_S,
  isToolLatency,
  MICROSECONDS,
  SECONDS,
  TOOL_BUCKETS_S,
} from '../../store/rollups/totals';
import type { NamedServer } from '../../store/servers/find-server';
import { type Family, gauge, histogramLines, type Labels, linesOf, type Sample } from './exposition';

/** This many of a server's tools and jobs get labels of their own. The rest share one. */
const NAMED_SERIES = 50;
/** A histogram is about a hundred series, so only this many of a fleet's tools get one. */
export const MAX_HISTOGRAMS = 500;

const [CALLS, DURATION, TOOL_DURATION] = ['calls_total', 'call_duration_seconds', 'tool_duration_seconds'];

export const labelsOf = ({ name, environment }: Omit<NamedServer, 'id'>): Labels => ({
  server: name,
  environment,
});

type Total = [seriesId: number, key: string, value: number, peak: number];

/** One row for each server, since the driver takes far longer over one for each total. */
async function readTotals(
  db: Db,
  serverIds: readonly number[],
  where: SQL,
): Promise<(serverId: number) => Total[]> {
  const rows = await db
    .select({
      id: totals.serverId,
      json: sql<string>`json_agg(json_build_array(series_id, key, value, peak))::text`,
    })
    .from(totals)
    .where(and(isAmong(totals.serverId, serverIds), where))
    .groupBy(totals.serverId);
  const jsonOf = new Map(rows.map(({ id, json }) => [id, json]));
  return (serverId) => JSON.parse(jsonOf.get(serverId) ?? '[]') as Total[];
}

/** Adds up totals by their key. */
function sumsOf(rows: readonly Total[]): Record<'valueOf' | 'peakOf', (key: string) => number> {
  const sums = new Map<string, [value: number, peak: number]>();
  for (const [, key, value, peak] of rows) {
    const sum = sums.get(key) ?? [0, 0];
    sums.set(key, [sum[0] + value, sum[1] + peak]);
  }
  return { valueOf: (key) => sums.get(key)?.[0] ?? 0, peakOf: (key) => sums.get(key)?.[1] ?? 0 };
}

const HIDDEN_WITH: Partial<Record<Outcome, FailureKind>> = {
  timeout: 'timeouts',
  client_timeout: 'timeouts',
  error: 'toolErrors',
};

/** Whether any of the calls that these totals count could be relied on to show an outcome. */
function isVisible(valueOf: (key: string) => number, outcome: Outcome): boolean {
  const kind = HIDDEN_WITH[outcome];
  const blind = kind ? valueOf(blindKey(kind)) : 0;
  if (blind === 0) return true;
  const counts = keysWith(0, ...OUTCOMES);
  for (const key of OUTCOMES) counts[key] = valueOf(key);
  return blind < attemptsIn(counts);
}

/** Whether a tool or job of one server has a label of its own. */
export type Named = (one: { kind: string; name: string }) => boolean;

interface ServerCalls {
  calls: Buffer;
  durations: Buffer;
  named: Named;
  /** The tools that have durations, each with its series, oldest first. */
  timed: { tool: string; ids: number[] }[];
}

type Series = Pick<typeof series.$inferSelect, 'id' | 'kind' | 'name'>;

function serverCallsOf(labels: Labels, all: readonly Series[], rows: readonly Total[]): ServerCalls {
  // The oldest get the labels, so that none ever loses its own.
  const named = all.slice(0, NAMED_SERIES);
  const names = new Map(named.map(({ id, name }) => [id, name]));
  const byTool = [
    ...groupBy(
      rows.filter(([id]) => id !== ALL_TOOLS).toSorted(([a], [b]) => a - b),
      ([id]) => names.get(id) ?? OTHER,
    ),
  ];
  const samples = byTool.flatMap(([tool, own]) => {
    const { valueOf, peakOf } = sumsOf(own);
    return OUTCOMES.map((outcome): Sample => [
      { server: labels.server!, environment: labels.environment!, tool, outcome },
      peakOf(outcome) || (isVisible(valueOf, outcome) ? 0 : null),
    ]);
  });
  const { peakOf } = sumsOf(rows.filter(([id]) => id === ALL_TOOLS));
  return {
    calls: linesOf(CALLS, samples),
    durations: histogramLines(
      DURATION,
      labels,
      BUCKETS_S,
      (edge) => peakOf(bucketKey(edge)),
      peakOf(SECONDS),
    ),
    named: (one) => named.some(({ kind, name }) => kind === one.kind && name === one.name),
    timed: byTool
      .map(([tool, own]) => ({ tool, ids: own.flatMap(([id, key]) => (key === MICROSECONDS ? id : [])) }))
      .filter(({ ids }) => ids.length > 0),
  };
}

export async function callMetrics(
  db: Db,
  servers: readonly NamedServer[],
  now: number,
): Promise<{ families: Family[]; namedOf: (serverId: number) => Named }> {
  const labels = new Map(servers.map((server) => [server.id, labelsOf(server)]));
  const serverIds = [...labels.keys()];
  const remember = await recall(db, serverIds, now);
  const callsOf = await remember({ key: 'metrics', until: Infinity, serverIds }, async (some) => {
    const totalsOf = await readTotals(db, some, or(not(isToolLatency), eq(totals.key, MICROSECONDS))!);
    // The names are read second, so that every series in the totals has its name.
    const all = await db
      .select(pick(series, 'id', 'serverId', 'kind', 'name'))
      .from(series)
      .where(and(isAmong(series.serverId, some), sql`kind <> 'method'`));
    const seriesOf = groupBy(
      all.toSorted((a, b) => a.id - b.id),
      ({ serverId }) => serverId,
    );
    return (id) => serverCallsOf(labels.get(id)!, seriesOf.get(id) ?? [], totalsOf(id));
  });

  // The oldest tools come first, so that a new one takes no other's histogram.
  const firstIds = serverIds
    .flatMap((id) => callsOf(id).timed.map(({ ids }) => ids[0]!))
    .toSorted((a, b) => a - b);
  const cutAt = firstIds[MAX_HISTOGRAMS] ?? Infinity;
  const shownOf = (id: number): ServerCalls['timed'] =>
    callsOf(id).timed.filter(({ ids }) => ids[0]! < cutAt);
  const owners = serverIds.filter((id) => shownOf(id).length > 0);
  const histogramsOf = await remember(
    { key: `histograms ${cutAt}`, until: Infinity, serverIds: owners },
    async (some) => {
      const seriesIds = some.flatMap(shownOf).flatMap(({ ids }) => ids);
      const totalsOf = await readTotals(db, some, and(isToolLatency, isInSet(totals.seriesId, seriesIds))!);
      return (id) => {
        const rowsOf = groupBy(totalsOf(id), ([seriesId]) => seriesId);
        return shownOf(id).map(({ tool, ids }) => {
          const { peakOf } = sumsOf(ids.flatMap((seriesId) => rowsOf.get(seriesId) ?? []));
          const countIn = (edge: number): number => peakOf(bucketKey(edge));
          return histogramLines(
            TOOL_DURATION,
            { ...labels.get(id), tool },
            TOOL_BUCKETS_S,
            countIn,
            peakOf(MICROSECONDS) / 1e6,
          );
        });
      };
    },
  );

  const each = (key: 'calls' | 'durations'): Buffer[] => serverIds.map((id) => callsOf(id)[key]);
  return {
    families: [
      { name: CALLS, type: 'counter', help: 'Tool calls that have ended.', lines: each('calls') },
      {
        name: DURATION,
        type: 'histogram',
        help: 'Successes and timeouts, without wait tools.',
        lines: each('durations'),
      },
      {
        name: TOOL_DURATION,
        type: 'histogram',
        help: "A tool's successes and timeouts.",
        lines: owners.flatMap(histogramsOf),
      },
      gauge(
        'tools_without_durations',
        `Tools past the first ${MAX_HISTOGRAMS}, which tailwatch_${TOOL_DURATION} leaves out.`,
        [[{}, Math.max(0, firstIds.length - MAX_HISTOGRAMS)]],
      ),
    ],
    namedOf: (serverId) => callsOf(serverId).named,
  };
}
