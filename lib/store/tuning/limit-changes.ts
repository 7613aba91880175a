import { and, desc, eq, sql } from 'drizzle-orm';
import { z } from 'zod';
import { TUNED_SETTINGS } from '../../../protocol/conventions';
import { each, maybeText, number, object, text, time } from '../../model/shapes';
import { iso, type Range } from '../../model/time';
import { within } from '../db/conditions';
import type { Db } from '../db/database';
import { type LimitChangeRow, limitChanges } from '../db/tuning-schema';

const MAX_CHANGES = 500;

export const limitChangeSchema = object({
  at: time,
  kind: z.enum(['tool', 'job']),
  name: text,
  setting: z.enum(TUNED_SETTINGS),
  ...each(number, 'fromMs', 'toMs'),
  caller: maybeText.describe("Set if the limit is this client's own."),
  instances: number.describe('How many processes made the change in that minute.'),
});
export type LimitChange = z.infer<typeof limitChangeSchema>;

/** Returns the newest changes first. */
export async function readLimitChanges(
  db: Db,
  serverId: number,
  range: Range,
  of?: Pick<LimitChangeRow, 'kind' | 'name'>,
): Promise<LimitChange[]> {
  const { at, kind, name, setting, fromMs, toMs, caller } = limitChanges;
  const ofOne = of && and(eq(kind, of.kind), eq(name, of.name));
  const first = sql`min(${at})`.mapWith(at);
  const rows = await db
    .select({ at: first, kind, name, setting, fromMs, toMs, caller, instances: sql<number>`count(*)::int` })
    .from(limitChanges)
    .where(and(eq(limitChanges.serverId, serverId), within(at, range), ofOne))
    .groupBy(sql`date_trunc('minute', ${at})`, kind, name, setting, fromMs, toMs, caller)
    .orderBy(desc(first), setting)
    .limit(MAX_CHANGES);
  return rows.map((row) => ({ ...row, at: iso(row.at) }));
}
