/** Counts circuits in the database, since thousands of instances can have one open at once. */
import { type SQL, sql } from 'drizzle-orm';
import { groupBy } from '../../model/collections';
import { isoOrNull } from '../../model/time';
import { isInSet, unnest } from '../db/bulk';
import { epochMs } from '../db/conditions';
import { type Db, rowsOf } from '../db/database';
import { instances, IS_REFUSING, IS_UP, type ReportedCircuit } from '../db/instance-schema';
import { isShown } from '../servers/instances';
import type { CircuitCount } from './circuits';
import type { InstanceCount } from './instance-counts';

// Closed circuits are only named, and this many of a server's instances name all the tools that are in common use.
const SAMPLED_INSTANCES = 100;

type ServerCircuits = CircuitCount & { serverId: number };

async function countNotClosed(db: Db, where: SQL): Promise<ServerCircuits[]> {
  const rows = await rowsOf<Omit<ServerCircuits, 'nextProbeAt'> & { probeAt: number | null }>(
    db,
    sql`select server_id as "serverId", caller, tool, state, count(*)::int as count, min(probe_at) as "probeAt",
        (array_agg(cause order by probe_at nulls first, instance))[1] as cause
      from (select server_id, instance, caller, tool, case when phase = 'silent' then 'unknown' else state end as state,
          case when phase <> 'silent' then cause end as cause,
          case when phase <> 'silent' then round(${epochMs(instances.arrivedAt)}) + "probeInMs" end as probe_at
        from ${instances}, jsonb_to_recordset(circuits) as circuit(tool text, state text, cause text, "probeInMs" float8)
        where ${where}) as every
      where state <> 'closed' group by 1, 2, 3, 4`,
  );
  return rows.map(({ probeAt, ...row }) => ({ ...row, nextProbeAt: isoOrNull(probeAt) }));
}

export const countRefusingCircuits = (db: Db, serverIds: readonly number[]): Promise<ServerCircuits[]> =>
  countNotClosed(
    db,
    sql`${IS_REFUSING} and ${isInSet(instances.serverId, serverIds)} and (phase in ('running', 'stopping')) is true`,
  );

async function nameClosed(db: Db, serverIds: readonly number[]): Promise<ServerCircuits[]> {
  const rows = await rowsOf<{ serverId: number; caller: string | null; json: string }>(
    db,
    sql`select id as "serverId", caller, circuits::text as json
      from ${unnest(
        { id: instances.serverId },
        serverIds.map((id) => ({ id })),
      )} as given(id),
      lateral (select distinct caller, circuits from (select caller, circuits from ${instances}
        where server_id = id and ${IS_UP} and phase <> 'silent' limit ${sql.raw(String(SAMPLED_INSTANCES))}) as sample
        where circuits <> '[]') as alike`,
  );
  return rows.flatMap(({ serverId, caller, json }) =>
    (JSON.parse(json) as ReportedCircuit[]).flatMap(({ tool, state }) =>
      state === 'closed' ? { serverId, caller, tool, state, cause: null, nextProbeAt: null, count: 0 } : [],
    ),
  );
}

/** By server. Closed circuits have no count. */
export async function countCircuits(
  db: Db,
  counts: readonly InstanceCount[],
  now: number,
): Promise<Map<number, CircuitCount[]>> {
  const serversWith = (isSilent: boolean): number[] => [
    ...new Set(counts.flatMap((one) => (one.isSilent === isSilent ? one.serverId : []))),
  ];
  const [live, silent] = [serversWith(false), serversWith(true)];
  const parts = await Promise.all([
    live.length > 0 ? countRefusingCircuits(db, live) : [],
    silent.length > 0 ? countNotClosed(db, sql`${isShown(silent, now)} and phase = 'silent'`) : [],
    live.length > 0 ? nameClosed(db, live) : [],
  ]);
  return groupBy(parts.flat(), ({ serverId }) => serverId);
}

/** How many circuits each server has, in any state. */
export async function countAllCircuits(
  db: Db,
  serverIds: readonly number[],
  now: number,
): Promise<Map<number, number>> {
  const rows = await db
    .select({ serverId: instances.serverId, count: sql<number>`sum(jsonb_array_length(circuits))::int` })
    .from(instances)
    .where(isShown(serverIds, now))
    .groupBy(instances.serverId);
  return new Map(rows.map(({ serverId, count }) => [serverId, count]));
}
