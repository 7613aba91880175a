import { and, desc, eq, gt, lt, type SQL } from 'drizzle-orm';
import { z } from 'zod';
import { HAND_CIRCUITS } from '../../../protocol/overrides';
import { pick } from '../../model/collections';
import { each, maybeNumber, maybeText, object, text, time } from '../../model/shapes';
import { iso, type Range } from '../../model/time';
import type { Db } from '../db/database';
import { OVERRIDE_ENDINGS, type OverrideRow, overrides } from '../db/override-schema';
import { series, servers } from '../db/schema';

const MAX_READ = 1_000;

export const storedOverrideSchema = object({
  ...each(text, 'id', 'reason'),
  tool: maybeText.describe('Null for the whole server.'),
  timeoutMs: maybeNumber,
  circuit: z.enum(HAND_CIRCUITS).nullable(),
  ...each(time, 'createdAt', 'expiresAt'),
  endsAt: time.describe('Its expiry, unless `ending` says why it was sooner.'),
  ending: z.enum(OVERRIDE_ENDINGS).nullable(),
  createdBy: maybeText.describe('Null if sign-in was off.'),
  endedBy: maybeText,
});
export type StoredOverride = z.infer<typeof storedOverrideSchema>;

export const viewOfOverride = (row: OverrideRow): StoredOverride => ({
  ...pick(row, 'id', 'reason', 'tool', 'timeoutMs', 'circuit', 'ending', 'createdBy', 'endedBy'),
  createdAt: iso(row.createdAt),
  expiresAt: iso(row.expiresAt),
  endsAt: iso(row.endsAt),
});

export const wasInForce = ({ from, to }: Range): SQL =>
  and(gt(overrides.endsAt, from), lt(overrides.createdAt, to))!;

export const IS_ITS_TOOL: SQL = and(
  eq(series.serverId, overrides.serverId),
  eq(series.kind, 'tool'),
  eq(series.name, overrides.tool),
)!;

/** The newest come first. */
export async function readOverrides(
  db: Db,
  where: SQL | undefined,
): Promise<(OverrideRow & { server: string; environment: string; seriesId: number | null })[]> {
  const rows = await db
    .select({
      override: overrides,
      server: servers.name,
      environment: servers.environment,
      seriesId: series.id,
    })
    .from(overrides)
    .innerJoin(servers, eq(servers.id, overrides.serverId))
    .leftJoin(series, IS_ITS_TOOL)
    .where(where)
    .orderBy(desc(overrides.createdAt), overrides.id)
    .limit(MAX_READ);
  return rows.map(({ override, ...server }) => ({ ...override, ...server }));
}

/** A server's overrides in a range. With a tool, only its own and the whole server's. */
export async function readOverridesIn(
  db: Db,
  serverId: number,
  range: Range,
  tool?: string,
): Promise<StoredOverride[]> {
  const rows = await readOverrides(db, and(eq(overrides.serverId, serverId), wasInForce(range)));
  return rows.filter((row) => tool === undefined || (row.tool ?? tool) === tool).map(viewOfOverride);
}
