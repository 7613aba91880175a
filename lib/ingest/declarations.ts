/** Stores what spans say about their server and tool, as opposed to one call. The newest span wins. */
import { type SQL, sql } from 'drizzle-orm';
import { unnest } from '../store/db/bulk';
import type { Db } from '../store/db/database';
import { series, servers, type SpanRow } from '../store/db/schema';
import type { JobUpdate } from '../store/jobs/fold';
import type { Origin, Subject } from './item';

type ServerUpdate = {
  id: number;
  version: string | null;
  at: number;
  syntheticUntil: number | null;
  reports: boolean;
};

export async function updateServers(
  tx: Db,
  origins: readonly [serverId: number, origin: Origin, reports: boolean][],
): Promise<void> {
  const newest = new Map<number, ServerUpdate>();
  for (const [id, { at, version, synthetic }, reports] of origins) {
    const seen = newest.get(id) ?? { id, version, at, syntheticUntil: null, reports: false };
    seen.reports ||= reports;
    if (at >= seen.at) seen.version = version ?? seen.version;
    seen.at = Math.max(at, seen.at);
    if (synthetic) seen.syntheticUntil = Math.max(at, seen.syntheticUntil ?? at);
    newest.set(id, seen);
  }
  if (newest.size === 0) return;
  const columns = {
    id: servers.id,
    version: servers.version,
    at: servers.lastSeenAt,
    syntheticUntil: servers.syntheticUntil,
    reports: servers.reports,
  };
  await tx.execute(sql`
    update ${servers} set
      version = case when last_seen_at > seen.at then servers.version else coalesce(seen.version, servers.version) end,
      last_seen_at = greatest(last_seen_at, seen.at),
      synthetic_until = greatest(synthetic_until, seen.until),
      reports = servers.reports or seen.reports
    from ${unnest<ServerUpdate>(columns, [...newest.values()])} as seen(id, version, at, until, reports)
    where servers.id = seen.id`);
}

export type Declaration = [call: SpanRow, declared: NonNullable<Subject['declared']>];

export async function updateLimits(tx: Db, declarations: readonly Declaration[]): Promise<void> {
  const newest = new Map<number | null, Declaration>();
  for (const one of declarations) {
    const [{ seriesId, endedAt }] = one;
    if (endedAt >= (newest.get(seriesId)?.[0].endedAt ?? 0)) newest.set(seriesId, one);
  }
  if (newest.size === 0) return;
  const rows = Array.from(newest.values(), ([{ seriesId, limitMs, wait, endedAt }, { budgetMs, auto }]) => ({
    seriesId,
    limitMs,
    budgetMs,
    auto,
    wait,
    endedAt,
  }));
  const columns = {
    seriesId: series.id,
    limitMs: series.limitMs,
    budgetMs: series.budgetMs,
    auto: series.auto,
    wait: series.wait,
    endedAt: series.declaredAt,
  };
  await tx.execute(sql`
    update ${series} set limit_ms = declared.limit_ms, budget_ms = declared.budget_ms, auto = declared.auto,
      wait = declared.wait, declared_at = declared.at
    from ${unnest(columns, rows)} as declared(id, limit_ms, budget_ms, auto, wait, at)
    where series.id = declared.id and (declared_at is null or declared_at <= declared.at)`);
}

export async function updateJobSettings(tx: Db, updates: readonly JobUpdate[]): Promise<void> {
  type Settings = Pick<JobUpdate, 'seriesId' | 'limitMs' | 'holdMs' | 'pollIntervalMs' | 'auto'> & {
    at: number;
    waitTool: string | null;
  };
  const newest = new Map<number, Settings>();
  for (const { seriesId, limitMs, holdMs, pollIntervalMs, auto, line } of updates.toSorted(
    (a, b) => a.line.at - b.line.at,
  )) {
    const waitTool = line.event === 'wait' ? line.tool : (newest.get(seriesId)?.waitTool ?? null);
    // A later span repeats the deadline that its job began with, which may have changed since.
    const isNewJob = line.event === 'queued' || line.event === 'start';
    const last = newest.get(seriesId) ?? { seriesId, limitMs, holdMs, pollIntervalMs, auto, at: 0 };
    newest.set(
      seriesId,
      isNewJob
        ? { seriesId, limitMs, holdMs, pollIntervalMs, auto, at: line.at, waitTool }
        : { ...last, waitTool },
    );
  }
  if (newest.size === 0) return;
  const columns = {
    seriesId: series.id,
    limitMs: series.limitMs,
    holdMs: series.holdMs,
    pollIntervalMs: series.pollIntervalMs,
    auto: series.auto,
    at: series.declaredAt,
    waitTool: series.waitTool,
  };
  const newer = (column: string): SQL => {
    const name = sql.identifier(column);
    return sql`${name} = case when declared_at > declared.at then series.${name} else declared.${name} end`;
  };
  await tx.execute(sql`
    update ${series} set ${sql.join(['limit_ms', 'hold_ms', 'poll_interval_ms', 'auto'].map(newer), sql`, `)},
      declared_at = greatest(declared_at, declared.at), wait_tool = coalesce(declared.wait_tool, series.wait_tool)
    from ${unnest<Settings>(columns, [...newest.values()])} as declared(id, limit_ms, hold_ms, poll_interval_ms, auto, at, wait_tool)
    where series.id = declared.id`);
}
