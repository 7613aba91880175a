import { sql } from 'drizzle-orm';
import type { z } from 'zod';
import { each, named, object, text, time } from '../../model/shapes';
import { iso, MINUTE, type Range } from '../../model/time';
import { isAmong } from '../db/bulk';
import { epochMs } from '../db/conditions';
import type { Db } from '../db/database';
import { type VersionHour, versionHours } from '../db/tuning-schema';

// A version that returns after this long counts as a rollback, if a newer one began meanwhile or just before.
const ABSENCE_MS = 10 * MINUTE;

/** A stretch in which one version ran. During a rolling deploy two overlap. */
export interface VersionRun {
  version: string;
  from: number;
  to: number;
}

/** Returns the runs, oldest first. Each but the first begins with a deploy. */
export function runsOf(hours: readonly Omit<VersionHour, 'serverId' | 'hour'>[]): VersionRun[] {
  const runs: VersionRun[] = [];
  const newest = new Map<string, VersionRun>();
  for (const { version, firstAt, lastAt } of hours.toSorted((a, b) => a.firstAt - b.firstAt)) {
    const run = newest.get(version);
    const other = runs.at(-1);
    const replaced =
      run && other && other !== run && firstAt - run.to > ABSENCE_MS && other.from > run.to - ABSENCE_MS;
    // Two versions that take turns, as on people's own machines, are no deploy after the first time.
    if (run && (!replaced || runs.at(-3)?.version === other.version)) run.to = Math.max(run.to, lastAt);
    else {
      runs.push({ version, from: firstAt, to: lastAt });
      newest.set(version, runs.at(-1)!);
    }
  }
  return runs;
}

/** A server has a row for each hour of a month, so they come as one list, which is far quicker to read. */
export async function readRunsOf(db: Db, serverIds: readonly number[]): Promise<Map<number, VersionRun[]>> {
  const { serverId, version, firstAt, lastAt } = versionHours;
  const hour = sql`json_build_array(${version}, round(${epochMs(firstAt)}), round(${epochMs(lastAt)}))`;
  const rows = await db
    .select({ serverId, json: sql<string>`json_agg(${hour})::text` })
    .from(versionHours)
    .where(isAmong(serverId, serverIds))
    .groupBy(serverId);
  const hoursIn = (json: string): Parameters<typeof runsOf>[0] =>
    (JSON.parse(json) as [string, number, number][]).map((one) => ({
      version: one[0],
      firstAt: one[1],
      lastAt: one[2],
    }));
  return new Map(rows.map((row) => [row.serverId, runsOf(hoursIn(row.json))]));
}

export const readRuns = async (db: Db, serverId: number): Promise<VersionRun[]> =>
  (await readRunsOf(db, [serverId])).get(serverId) ?? [];

export const deploySchema = named(
  'Deploy',
  object({ at: time.describe('When the version first reported.'), ...each(text, 'version', 'replaces') }),
);
export type Deploy = z.infer<typeof deploySchema>;

/** Returns the deploys in the range, oldest first. */
export function deploysIn(runs: readonly VersionRun[], range: Range): Deploy[] {
  const starts = runs.flatMap((run, at) => {
    const [before, next] = [runs[at - 1], runs[at + 1]];
    // After a quick rollback, the older version's run shows no gap: it outlasts the newer one's.
    const wasUndone = before && Math.min(before.to, next?.from ?? Infinity) > run.to + ABSENCE_MS;
    return wasUndone ? [run, { version: before.version, from: run.to }] : [run];
  });
  return starts.flatMap(({ version, from }, at) => {
    const replaces = starts[at - 1]?.version;
    return replaces !== undefined && replaces !== version && from >= range.from && from < range.to
      ? { at: iso(from), version, replaces }
      : [];
  });
}

export const versionsOf = (runs: readonly VersionRun[]): string[] => [
  ...new Set(runs.map(({ version }) => version).toReversed()),
];
