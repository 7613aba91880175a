/** The periods that are known, from outside the calls, to say nothing of what a tool needs. A new kind is a line in `SOURCES`. */
import { and, gt, isNull, or } from 'drizzle-orm';
import type { Finding } from '../alerts/detect/evidence';
import { ruleNamed } from '../alerts/rules';
import { groupBy, pick } from '../model/collections';
import { MINUTE, type Range } from '../model/time';
import { alerts } from '../store/db/alert-schema';
import { isAmong } from '../store/db/bulk';
import type { Db } from '../store/db/database';
import { readOverridePeriods } from '../store/overrides/periods';
import { widen } from '../store/rollups/grains';
import { LASTING_MS, MAX_HISTORY_MS } from './choose-samples';
import type { LeftOut } from './sift';

const MAX_AFTERMATH_MS = 10 * MINUTE;

export interface ServerPeriod extends LeftOut {
  serverId: number;
  /** Without one, the period is about all of the server's tools and jobs. */
  tool?: string | null;
}

/** Reads the servers' periods that touch a range, which ends now. One that is still on ends with the range. */
type Source = (db: Db, serverIds: readonly number[], range: Range) => Promise<ServerPeriod[]>;

const readIncidents: Source = async (db, serverIds, { from, to: now }) => {
  const rows = await db
    .select(pick(alerts, 'serverId', 'since', 'endedAt', 'resolvedAt', 'findings'))
    .from(alerts)
    .where(
      and(isAmong(alerts.serverId, serverIds), or(isNull(alerts.resolvedAt), gt(alerts.resolvedAt, from))),
    );
  return rows
    .filter(
      ({ since, resolvedAt, findings }) =>
        (findings as Finding[]).some(({ rule }) => ruleNamed(rule).distortsCalls) &&
        (resolvedAt !== null || since > now - LASTING_MS.slower),
    )
    .map(({ serverId, since, endedAt, resolvedAt }) => ({
      serverId,
      reason: 'incident',
      from: since,
      to: endedAt ?? resolvedAt ?? now,
      isOn: resolvedAt === null,
    }));
};

/** A call that began under an override's timeout can end that much after it. */
const readOverrides: Source = async (db, serverIds, { from: since, to: now }) =>
  (await readOverridePeriods(db, serverIds, since)).map(({ serverId, tool, from, to, timeoutMs }) => ({
    serverId,
    tool,
    reason: 'override',
    from,
    to: Math.min(now, to + Math.min(timeoutMs ?? 0, MAX_AFTERMATH_MS)),
    isOn: to > now,
  }));

const SOURCES: readonly Source[] = [readIncidents, readOverrides];

/** By server id. Each period is widened to whole rollups. */
export async function readLeftOut(
  db: Db,
  serverIds: readonly number[],
  now: number,
): Promise<Map<number, ServerPeriod[]>> {
  const range = { from: now - MAX_HISTORY_MS, to: now };
  const periods = await Promise.all(SOURCES.map((read) => read(db, serverIds, range)));
  return groupBy(
    periods.flat().map((period) => ({ ...period, ...widen(period, now) })),
    ({ serverId }) => serverId,
  );
}
