import { sql } from 'drizzle-orm';
import { groupBy } from '../../model/collections';
import { LIMITS } from '../../model/limits';
import { isExcused } from '../calls/pauses';
import type { CallChange } from '../calls/store-spans';
import { isAmong, MERGE, selectRows, updateRows } from '../db/bulk';
import type { Db } from '../db/database';
import type { SpanRow } from '../db/span-schema';
import { type CallerRow, callers, type Departure } from '../db/tuning-schema';
import { deadlinesIn, isAtDeadline } from './deadlines';

const KEPT_DEPARTURES = 100;

const keyOf = (id: number | null, client: string | null | undefined): string => `${id}\n${client ?? ''}`;

function readDeparted(tx: Db, of: readonly { serverId: number | null }[]): Promise<CallerRow[]> {
  const ofServers = isAmong(callers.serverId, [...new Set(of.map(({ serverId }) => serverId ?? 0))]);
  return tx
    .select()
    .from(callers)
    .where(sql`${ofServers} and ${callers.departures} <> '[]'`);
}

/** Marks the rows whose caller left at a learned deadline. The mark is stored, so a call depends on its rows alone. */
export async function markDeadlines(tx: Db, rows: readonly SpanRow[]): Promise<void> {
  const left = rows.filter(
    ({ toolCall, outcome, role, unexplained }) =>
      toolCall &&
      (outcome === 'cancelled' || outcome === 'disconnected') &&
      (role === 'server' || unexplained),
  );
  if (left.length === 0) return;
  const known = groupBy(await readDeparted(tx, left), ({ serverId, client }) => keyOf(serverId, client));
  for (const [key, own] of groupBy(left, ({ serverId, client }) => keyOf(serverId, client))) {
    const deadlines = deadlinesIn((known.get(key) ?? []).flatMap(({ departures }) => departures));
    for (const row of own)
      row.atDeadline = !isExcused(row) && deadlines.some(({ ms }) => isAtDeadline(row.durationMs, ms));
  }
}

function callersIn(changes: readonly CallChange[]): CallerRow[] {
  const bySeries = new Map<number, Map<string, CallerRow>>();
  for (const { call, sign } of changes) {
    const { serverId, seriesId, endedAt, durationMs, caller } = call;
    if (!caller || sign < 0) continue;
    const rows = bySeries.get(seriesId) ?? new Map<string, CallerRow>();
    const { client, limitMs } = caller;
    const row = rows.get(client) ?? {
      serverId,
      seriesId,
      client,
      lastAt: 0,
      configuredMs: null,
      longestMs: 0,
      longestAt: 0,
      departures: [],
    };
    if (rows.size < LIMITS.clientsPerTool) bySeries.set(seriesId, rows.set(client, row));
    if (limitMs !== null && (endedAt >= row.lastAt || row.configuredMs === null)) row.configuredMs = limitMs;
    if (call.outcome === 'ok' && durationMs > row.longestMs)
      Object.assign(row, { longestMs: durationMs, longestAt: endedAt });
    row.lastAt = Math.max(row.lastAt, endedAt);
  }
  return [...bySeries.values()].flatMap((rows) => [...rows.values()]);
}

async function storeDepartures(tx: Db, changes: readonly CallChange[]): Promise<void> {
  const left = changes.filter(({ call }) => call.caller?.left);
  if (left.length === 0) return;
  const stored = await readDeparted(
    tx,
    left.map(({ call }) => call),
  );
  const known = new Map(stored.map((row) => [keyOf(row.seriesId, row.client), row.departures]));

  const groups = groupBy(left, ({ call }) => keyOf(call.seriesId, call.caller?.client));
  const updates = Array.from(groups, ([key, own]) => {
    const departures: Departure[] = known.get(key) ?? [];
    for (const { call, sign } of own) {
      const ms = Math.round(call.durationMs);
      if (sign > 0) departures.push([call.endedAt, ms, call.caller?.left === 'said']);
      const at = sign > 0 ? -1 : departures.findIndex((one) => one[0] === call.endedAt && one[1] === ms);
      if (at >= 0) departures.splice(at, 1);
    }
    const { serverId, seriesId, caller } = own[0]!.call;
    const newest = departures.toSorted((a, b) => a[0] - b[0]).slice(-KEPT_DEPARTURES);
    return { serverId, seriesId, client: caller?.client ?? '', departures: newest };
  });
  await updateRows(tx, callers, updates, ['serverId', 'seriesId', 'client'], { departures: MERGE.replace });
}

/** The caller must hold the servers' locks. */
export async function storeCallers(tx: Db, changes: readonly CallChange[]): Promise<void> {
  const seen = callersIn(changes);
  if (seen.length > 0) {
    const isLongest = sql`excluded.longest_ms > callers.longest_ms or excluded.longest_at > callers.longest_at + interval '7 days'`;
    await tx.execute(sql`
      insert into ${callers} select * from (${selectRows(callers, seen)}) as seen(server_id, series_id, client)
      where (select count(*) from ${callers} other
        where (other.server_id, other.series_id) = (seen.server_id, seen.series_id) and other.client <> seen.client) < ${LIMITS.clientsPerTool}::int
        or exists (select from ${callers} own where (own.server_id, own.series_id, own.client) = (seen.server_id, seen.series_id, seen.client))
      on conflict (server_id, series_id, client) do update set
        last_at = greatest(callers.last_at, excluded.last_at),
        configured_ms = case when excluded.last_at >= callers.last_at - interval '1 minute'
          then coalesce(excluded.configured_ms, callers.configured_ms) else callers.configured_ms end,
        longest_ms = case when ${isLongest} then excluded.longest_ms else callers.longest_ms end,
        longest_at = case when ${isLongest} then excluded.longest_at else callers.longest_at end`);
  }
  await storeDepartures(tx, changes);
}
