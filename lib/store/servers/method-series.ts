import { and, eq, inArray } from 'drizzle-orm';
import { isAmong } from '../db/bulk';
import type { Db } from '../db/database';
import { series } from '../db/schema';

/** The series of those of the methods that the servers have reported. */
export const readMethodSeries = (
  db: Db,
  serverIds: readonly number[],
  names: readonly string[],
): Promise<{ id: number; serverId: number }[]> =>
  db
    .select({ id: series.id, serverId: series.serverId })
    .from(series)
    .where(and(isAmong(series.serverId, serverIds), eq(series.kind, 'method'), inArray(series.name, names)));
