/** The stretch that an incident is compared with. */
import { and, eq, gt, lt } from 'drizzle-orm';
import { DAY, floorTo, HOUR, MINUTE, type Range } from '../../model/time';
import { alerts } from '../../store/db/alert-schema';
import type { Db } from '../../store/db/database';

// A shorter lull between two incidents says little about what is usual.
const ENOUGH_MS = 10 * MINUTE;
// It grows in steps while an incident goes on, so that its figures can be remembered.
const GROWS_BY_MS = 5 * MINUTE;

const lengthOf = ({ from, to }: Range): number => to - from;

/**
 * The last stretch without an incident, about as long as this one and at least an hour where there is room. It is in one
 * piece, so that a link can list its calls.
 */
export async function calmBefore(db: Db, serverId: number, during: Range): Promise<Range> {
  const wantedMs = Math.max(HOUR, floorTo(lengthOf(during), GROWS_BY_MS));
  const earliest = during.from - wantedMs - DAY;
  const earlier = await db
    .select({ from: alerts.since, to: alerts.endedAt })
    .from(alerts)
    .where(and(eq(alerts.serverId, serverId), lt(alerts.since, during.from), gt(alerts.endedAt, earliest)));
  const lulls: Range[] = [];
  let to = during.from;
  for (const incident of (earlier as Range[]).toSorted((a, b) => b.to - a.to)) {
    if (incident.to < to) lulls.push({ from: incident.to, to });
    to = Math.min(to, incident.from);
  }
  lulls.push({ from: Math.min(earliest, to), to });
  const lull =
    lulls.find((one) => lengthOf(one) >= ENOUGH_MS) ??
    lulls.toSorted((a, b) => lengthOf(b) - lengthOf(a))[0]!;
  return { from: Math.max(lull.from, lull.to - wantedMs), to: lull.to };
}
