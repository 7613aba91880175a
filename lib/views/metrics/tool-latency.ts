import { and, eq, sql } from 'drizzle-orm';
import { groupBy } from '../../model/collections';
import type { Db } from '../../store/db/database';
import { totals } from '../../store/db/schema';
import { bucketKey, isToolLatency, MICROSECONDS, TOOL_BUCKETS_S } from '../../store/rollups/totals';
import { type Family, histogramSamples, type Labels } from './exposition';

/** A histogram is about a hundred series, so only this many of a fleet's tools get one. */
export const MAX_HISTOGRAMS = 500;

/** `labelsOf` gives the labels of a series, which several may share, or nothing for one that is not shown. */
export async function toolLatencyMetrics(
  db: Db,
  labelsOf: (serverId: number, seriesId: number) => Labels | undefined,
): Promise<Family[]> {
  const { serverId, seriesId, key, peak } = totals;
  const timed = await db
    .select({ serverId, seriesId })
    .from(totals)
    .where(eq(key, MICROSECONDS))
    .orderBy(seriesId);
  const labelled = timed.flatMap((row) => {
    const labels = labelsOf(row.serverId, row.seriesId);
    return labels ? { id: row.seriesId, labels } : [];
  });
  // The oldest come first, so that a new tool takes no other's histogram.
  const tools = [...groupBy(labelled, ({ labels }) => JSON.stringify(labels)).values()];
  const shown = tools.slice(0, MAX_HISTOGRAMS);
  const ids = shown.flat().map(({ id }) => id);
  // One row for each series, since the driver takes far longer over one for each bucket.
  const rows = await db
    .select({ seriesId, peaks: sql<string>`json_object_agg(${key}, ${peak})::text` })
    .from(totals)
    .where(and(isToolLatency, sql`${seriesId} = any(${sql.param(ids)}::int[])`))
    .groupBy(seriesId);
  const peaksOf = new Map(rows.map((row) => [row.seriesId, JSON.parse(row.peaks) as Record<string, number>]));
  const samples = shown.flatMap((own) => {
    const sumOf = (name: string): number =>
      own.reduce((sum, { id }) => sum + (peaksOf.get(id)?.[name] ?? 0), 0);
    return histogramSamples(
      own[0]!.labels,
      TOOL_BUCKETS_S,
      (edge) => sumOf(bucketKey(edge)),
      sumOf(MICROSECONDS) / 1e6,
    );
  });
  return [
    { name: 'tool_duration_seconds', type: 'histogram', help: "A tool's successes and timeouts.", samples },
    {
      name: 'tools_without_durations',
      type: 'gauge',
      help: `Tools past the first ${MAX_HISTOGRAMS}, which tailwatch_tool_duration_seconds leaves out.`,
      samples: [[{}, tools.length - shown.length]],
    },
  ];
}
