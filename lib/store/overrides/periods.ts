/** When overrides bore on a server's calls, for whatever must not take those calls for the server's own doing. */
import { and, gt } from 'drizzle-orm';
import { type Range, SECOND } from '../../model/time';
import { isAmong } from '../db/bulk';
import type { Db } from '../db/database';
import { type OverrideRow, overrides } from '../db/override-schema';
import { series } from '../db/schema';
import { type Obedience, readObedience } from './obedience';
import { IS_ITS_TOOL } from './read-overrides';

// A heartbeat can arrive after the first calls, so an override counts for this long before any process has confirmed it.
const UNCONFIRMED_MS = 30 * SECOND;

export interface OverridePeriod
  extends
    Range,
    Pick<OverrideRow, 'id' | 'serverId' | 'tool' | 'timeoutMs' | 'circuit' | 'reason' | 'createdBy'> {
  /** Null for the whole server, and for a tool that has had no call. */
  seriesId: number | null;
  isObeyed: boolean;
  /** Set if the server runs, but none of its live processes has control turned on. Agents that come and go may obey. */
  isOutOfReach?: boolean;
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
    const { id, serverId, tool, timeoutMs, circuit, reason, createdBy, createdAt: from, endsAt } = row;
    const isObeyed = row.obeyedAt !== null;
    const to = isObeyed ? endsAt : Math.min(endsAt, from + UNCONFIRMED_MS);
    return to > since
      ? { id, serverId, seriesId, tool, timeoutMs, circuit, reason, createdBy, isObeyed, from, to }
      : [];
  });
}

function asObeyedBy(all: readonly Obedience[], period: OverridePeriod): OverridePeriod {
  const obeyed = all.flatMap(({ control }) => control?.overrides.filter(({ id }) => id === period.id) ?? []);
  // Their bounds allow only the timeout that came with the circuit.
  if (obeyed.length > 0 && obeyed.every(({ circuit }) => !circuit)) return { ...period, circuit: null };
  const isOutOfReach = all.some(({ isCaller }) => !isCaller) && all.every(({ control }) => !control);
  return { ...period, isOutOfReach };
}

/** The periods, with each circuit that is in force as the live processes report it. */
export async function asObeyedNow(
  db: Db,
  periods: readonly OverridePeriod[],
  now: number,
): Promise<OverridePeriod[]> {
  const inForce = new Set(periods.filter(({ circuit, to }) => circuit && to > now));
  const obedienceOf = await readObedience(
    db,
    [...new Set([...inForce].map(({ serverId }) => serverId))],
    now,
  );
  return periods.map((one) => (inForce.has(one) ? asObeyedBy(obedienceOf(one.serverId), one) : one));
}
