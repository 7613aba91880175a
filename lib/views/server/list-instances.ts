import { and, desc, getTableColumns, isNull, type SQL, sql } from 'drizzle-orm';
import { z } from 'zod';
import { pick } from '../../model/collections';
import { LIMITS } from '../../model/limits';
import { PLACE_KEYS } from '../../model/place';
import { each, flag, maybeText, named, number, object, text, time } from '../../model/shapes';
import { iso } from '../../model/time';
import { byIndex } from '../../store/db/by-index';
import type { Db } from '../../store/db/database';
import {
  instancePhase,
  type InstanceRow,
  instances,
  IS_REFUSING,
  LISTED_ORDER,
} from '../../store/db/instance-schema';
import { isShown, MISSING_CALLS } from '../../store/servers/instances';

export const instanceSchema = named(
  'Instance',
  object({
    instance: text,
    phase: z.enum(instancePhase.enumValues),
    ...each(maybeText, 'version', 'transport', ...PLACE_KEYS),
    ephemeral: flag,
    ...each(number, 'callsReported', 'spansDropped'),
    missingCalls: number.describe('Calls that were reported, and lost on the way.'),
    lastHeartbeatAt: time,
  }),
);
export type Instance = z.infer<typeof instanceSchema>;

export const instanceListSchema = object({
  instances: instanceSchema.array(),
  count: number.describe('How many match, on all pages.'),
  now: time,
});
export type InstanceList = z.infer<typeof instanceListSchema>;

type ListedRow = InstanceRow & { missingCalls: number };

export function describeInstance(row: ListedRow): Instance {
  const { instance, phase, version, transport, ephemeral, callsReported, spansDropped, arrivedAt } = row;
  return {
    instance,
    phase,
    version,
    transport,
    ...pick(row, ...PLACE_KEYS),
    ephemeral,
    callsReported: Math.max(0, callsReported - (row.probeCalls ?? 0)),
    spansDropped,
    missingCalls: row.missingCalls,
    lastHeartbeatAt: iso(arrivedAt),
  };
}

/** An index has the usual order. In any other, only names are sorted, since whole rows are slow to sort. */
function readPage(
  db: Db,
  where: SQL,
  limit: number,
  offset = 0,
  order: readonly SQL[] = LISTED_ORDER,
): Promise<ListedRow[]> {
  const page = db
    .select({ place: sql`ctid` })
    .from(instances)
    .where(where)
    .orderBy(...order)
    .limit(limit)
    .offset(offset);
  return byIndex(db, (tx) =>
    tx
      .select({ ...getTableColumns(instances), missingCalls: MISSING_CALLS })
      .from(instances)
      .where(sql`ctid = any(array${page})`)
      .orderBy(...order),
  );
}

const isOwn = (serverId: number, now: number): SQL =>
  and(isShown([serverId], now), isNull(instances.caller))!;

/** The first of a server's own instances, and the first of those, its callers' too, whose circuits are the worst. */
export async function readFirstInstances(
  db: Db,
  serverId: number,
  has: { instances: boolean; circuits: boolean; refusing: boolean },
  now: number,
): Promise<{ own: ListedRow[]; withCircuits: InstanceRow[] }> {
  const worstFirst = [...(has.refusing ? [desc(IS_REFUSING)] : []), ...LISTED_ORDER];
  const hasCircuits = sql`${isShown([serverId], now)} and circuits <> '[]'`;
  const [own, withCircuits] = await Promise.all([
    has.instances ? readPage(db, isOwn(serverId, now), LIMITS.instancesListed) : [],
    has.circuits ? readPage(db, hasCircuits, LIMITS.instancesListed, 0, worstFirst) : [],
  ]);
  return { own, withCircuits };
}

/** What all of a server's own instances have lost. */
export async function readLosses(
  db: Db,
  serverId: number,
  now: number,
): Promise<Pick<Instance, 'spansDropped' | 'missingCalls'>> {
  const [sums] = await db
    .select({
      spansDropped: sql<number>`coalesce(sum(spans_dropped), 0)::float8`,
      missingCalls: sql<number>`coalesce(sum(${MISSING_CALLS}), 0)`,
    })
    .from(instances)
    .where(and(sql`(spans_dropped > 0 or calls_reported > calls_received)`, isOwn(serverId, now)));
  return sums!;
}

export async function listInstances(
  db: Db,
  serverId: number,
  { q, limit = LIMITS.instancesListed, page = 1 }: { q?: string; limit?: number; page?: number },
  now: number,
): Promise<InstanceList> {
  const words = q?.split(/\s+/).filter(Boolean) ?? [];
  const where = and(
    isOwn(serverId, now),
    ...words.map(
      (word) =>
        sql`strpos(lower(concat_ws(' ', instance, version, transport, phase, pod, namespace, region)), lower(${word}::text)) > 0`,
    ),
  )!;
  const [rows, count] = await Promise.all([
    readPage(db, where, limit, (page - 1) * limit),
    db.$count(instances, where),
  ]);
  return { instances: rows.map(describeInstance), count, now: iso(now) };
}
