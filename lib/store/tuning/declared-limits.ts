/** Which limits a tool runs under. Its instances can differ, and so can its server, its proxy and its callers. */
import { and, eq, sql } from 'drizzle-orm';
import { getOrAdd, groupBy, mapValues } from '../../model/collections';
import { binOf } from '../../model/histogram';
import { HOUR, SECOND } from '../../model/time';
import { hasKeyIn, isAmong, MERGE, upsertRows } from '../db/bulk';
import type { Db } from '../db/database';
import { instances } from '../db/instance-schema';
import { type DeclaredLimit, declaredLimits } from '../db/tuning-schema';

/** A limit that has not been declared for this long has gone, unless its process is known to be running. */
const GONE_MS = HOUR;
// A proxy's span of a call ends a moment after its server's.
const RELAY_MS = 5 * SECOND;

export type LimitSighting = Omit<DeclaredLimit, 'bin' | 'firstAt' | 'lastAt'> & { at: number };

const ifNewer = (old: string, given: string): string =>
  `case when excluded.last_at >= declared_limits.last_at then ${given} else ${old} end`;
const MERGES = {
  limitMs: ifNewer,
  minMs: ifNewer,
  maxMs: ifNewer,
  instance: ifNewer,
  lastAt: MERGE.greatest,
  // A limit that comes back begins anew.
  firstAt: (old: string, given: string) =>
    `case when ${given} > declared_limits.last_at + interval '${GONE_MS} ms' then ${given}
      when ${old} > excluded.last_at + interval '${GONE_MS} ms' then ${old} else least(${old}, ${given}) end`,
};

/** The caller must hold the servers' locks. */
export async function storeDeclaredLimits(tx: Db, sightings: readonly LimitSighting[]): Promise<void> {
  const bySeries = new Map<number, DeclaredLimit[]>();
  for (const { serverId, seriesId, guard, limitMs, minMs, maxMs, instance, at } of sightings) {
    const bin = limitMs === null ? -1 : binOf(limitMs);
    const rows = getOrAdd(bySeries, seriesId, () => []);
    const row = rows.find((one) => one.bin === bin && one.guard === guard);
    if (!row)
      rows.push({ serverId, seriesId, guard, bin, limitMs, minMs, maxMs, instance, firstAt: at, lastAt: at });
    else if (at >= row.lastAt) Object.assign(row, { limitMs, minMs, maxMs, instance, lastAt: at });
    else row.firstAt = Math.min(row.firstAt, at);
  }
  await upsertRows(
    tx,
    declaredLimits,
    [...bySeries.values()].flat(),
    ['serverId', 'seriesId', 'guard', 'bin'],
    MERGES,
  );
}

/** Whether a limit was used alongside the newest one for at least as long as it has since been missing. */
function runsBeside(row: DeclaredLimit, newest: DeclaredLimit): boolean {
  const besideMs = Math.max(-RELAY_MS, row.lastAt - Math.max(row.firstAt, newest.firstAt));
  const slackMs = row.guard === newest.guard ? 0 : 2 * RELAY_MS;
  return newest.lastAt - row.lastAt <= Math.min(GONE_MS, besideMs + slackMs);
}

/** A process has one limit at a time, and auto limits with the same bounds soon agree. */
const isReplaced = (row: DeclaredLimit, newer: DeclaredLimit): boolean =>
  row.guard === newer.guard &&
  ((row.instance !== null && row.instance === newer.instance) ||
    (row.maxMs !== null && row.maxMs === newer.maxMs && row.minMs === newer.minMs));

/** The limits that are in force, by series id, the newest first. */
export async function readDeclaredLimits(
  db: Db,
  serverIds: readonly number[],
): Promise<Map<number, DeclaredLimit[]>> {
  const rows = await db
    .select()
    .from(declaredLimits)
    .where(isAmong(declaredLimits.serverId, serverIds))
    .orderBy(sql`last_at desc, bin`);
  const current = mapValues(
    groupBy(rows, ({ seriesId }) => seriesId),
    (own) => own.filter((row, at) => !own.slice(0, at).some((newer) => isReplaced(row, newer))),
  );
  const isCaller = ({ guard }: DeclaredLimit): boolean => guard === 'client';
  const missing = [...current.values()].flatMap((own) =>
    own.filter(
      (row) =>
        !runsBeside(
          row,
          own.find((one) => isCaller(one) === isCaller(row))!,
        ),
    ),
  );
  const keyOf = (row: Pick<DeclaredLimit, 'serverId' | 'instance'>): string =>
    `${row.serverId} ${row.instance}`;
  const named = missing.filter(({ instance }) => instance !== null);
  const running =
    named.length === 0
      ? []
      : await db
          .select({ serverId: instances.serverId, instance: instances.instance })
          .from(instances)
          .where(and(eq(instances.phase, 'running'), hasKeyIn(instances, ['serverId', 'instance'], named)));
  const alive = new Set(running.map(keyOf));
  const gone = new Set(missing.filter((row) => !alive.has(keyOf(row))));
  return mapValues(current, (own) => own.filter((row) => !gone.has(row)));
}
