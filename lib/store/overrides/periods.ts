/** When overrides bore on a server's calls, for whatever must not take those calls for the server's own doing. */
import { and, gt } from 'drizzle-orm';
import { type Range, SECOND } from '../../model/time';
import { isAmong } from '../db/bulk';
import type { Db } from '../db/database';
import { type OverrideRow, overrides } from '../db/override-schema';
import { series } from '../db/schema';
import { IS_ITS_TOOL } from './read-overrides';

// A heartbeat can arrive after the first calls, so an override counts for this long before any process has confirmed it.
const UNCONFIRMED_MS = 30 * SECOND;

export interface OverridePeriod
  extends Range, Pick<OverrideRow, 'serverId' | 'tool' | 'timeoutMs' | 'circuit' | 'reason' | 'createdBy'> {
  /** Null for the whole server, and for a tool that has had no call. */
  seriesId: number | null;
  isObeyed: boolean;
}

/** Those that lasted beyond `since`, oldest first. The end of one that is in force lies in the future. */
export async function readOverridePeriods(
  db: Db,
  serverIds: readonly number[],
  since: number,
): Promise<OverridePeriod[]> {
  const rows = await db
    .select({ row: overrides, seriesId: series.id })
    .from(overrides)
    .leftJoin(series, IS_ITS_TOOL)
    .where(and(gt(overrides.endsAt, since), isAmong(overrides.serverId, serverIds)))
    .orderBy(overrides.createdAt);
  return rows.flatMap(({ row, seriesId }) => {
    const { serverId, tool, timeoutMs, circuit, reason, createdBy, createdAt: from, endsAt } = row;
    const isObeyed = row.obeyedAt !== null;
    const to = isObeyed ? endsAt : Math.min(endsAt, from + UNCONFIRMED_MS);
    return to > since
      ? { serverId, seriesId, tool, timeoutMs, circuit, reason, createdBy, isObeyed, from, to }
      : [];
  });
}
