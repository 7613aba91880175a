import { and, eq } from 'drizzle-orm';
import { groupBy, idsOf } from '../../model/collections';
import type { Tally } from '../../model/tally';
import type { Range } from '../../model/time';
import { isAmong } from '../../store/db/bulk';
import type { Db } from '../../store/db/database';
import { series } from '../../store/db/schema';
import { readTallies } from '../../store/rollups/read';

/** The jobs of one kind that ended in a range. */
export interface EndedJobs {
  name: string;
  tally: Tally;
}

/** The map has every server that has ever had a job, even if none ended in the range. */
export async function readEndedJobs(
  db: Db,
  serverIds: number[],
  range: Range,
): Promise<Map<number, EndedJobs[]>> {
  const kinds = await db
    .select({ id: series.id, serverId: series.serverId, name: series.name })
    .from(series)
    .where(and(isAmong(series.serverId, serverIds), eq(series.kind, 'job')));
  if (kinds.length === 0) return new Map();
  const owners = [...new Set(kinds.map(({ serverId }) => serverId))];
  const rows = await readTallies(db, { serverIds: owners, seriesIds: idsOf(kinds), range }, []);
  const names = new Map(kinds.map(({ id, name }) => [id, name]));
  const rowsOf = groupBy(rows, ({ serverId }) => serverId);
  const endedOn = (serverId: number): EndedJobs[] =>
    (rowsOf.get(serverId) ?? []).map(({ seriesId, tally }) => ({ name: names.get(seriesId)!, tally }));
  return new Map(owners.map((serverId) => [serverId, endedOn(serverId)]));
}
