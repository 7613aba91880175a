import { and, desc, eq, gte, lt, sql } from 'drizzle-orm';
import { iso, type Range } from '../../model/time';
import type { Db } from '../db/database';
import { type LimitChangeRow, limitChanges } from '../db/tuning-schema';

const MAX_CHANGES = 500;

export interface LimitChange extends Pick<LimitChangeRow, 'kind' | 'name' | 'setting' | 'fromMs' | 'toMs'> {
  at: string;
  /** How many processes made it in that minute. */
  instances: number;
}

/** Newest first. */
export async function readLimitChanges(
  db: Db,
  serverId: number,
  range: Range,
  of?: Pick<LimitChangeRow, 'kind' | 'name'>,
): Promise<LimitChange[]> {
  const { at, kind, name, setting, fromMs, toMs } = limitChanges;
  const first = sql`min(${at})`.mapWith(at);
  const rows = await db
    .select({ at: first, kind, name, setting, fromMs, toMs, instances: sql<number>`count(*)::int` })
    .from(limitChanges)
    .where(
      and(
        eq(limitChanges.serverId, serverId),
        gte(at, range.from),
        lt(at, range.to),
        of && and(eq(kind, of.kind), eq(name, of.name)),
      ),
    )
    .groupBy(sql`date_trunc('minute', ${at})`, kind, name, setting, fromMs, toMs)
    .orderBy(desc(first), setting)
    .limit(MAX_CHANGES);
  return rows.map((row) => ({ ...row, at: iso(row.at) }));
}
