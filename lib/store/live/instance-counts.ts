import { sql } from 'drizzle-orm';
import { iso } from '../../model/time';
import { epochMs } from '../db/conditions';
import { type Db, rowsOf } from '../db/database';
import { instances } from '../db/instance-schema';
import { isShown } from '../servers/instances';

const LATE_MS = 5_000;

/** A server's instances, or those of one of its callers, that are alike. */
export interface InstanceCount {
  serverId: number;
  caller: string | null;
  version: string | null;
  isSilent: boolean;
  count: number;
  /** Some instance's heartbeat is on time. */
  reporting: boolean;
  /** The newest heartbeat of those that are neither stdio nor serverless. */
  lastingHeardAt: number | null;
}

/** Counts in the database, since a stdio server has an instance for each of its users. */
export function countInstances(db: Db, serverIds: readonly number[], now: number): Promise<InstanceCount[]> {
  return rowsOf(
    db,
    sql`select server_id as "serverId", caller, version, is_silent as "isSilent", sum(count)::int as count,
        bool_or(newest + interval_ms * interval '1 millisecond' >= ${iso(now - LATE_MS)}::timestamptz) as reporting,
        round(${epochMs(sql`max(newest) filter (where is_lasting)`)}) as "lastingHeardAt"
      from (select server_id, caller, version, phase = 'silent' as is_silent, interval_ms,
          transport is distinct from 'stdio' and not ephemeral as is_lasting, count(*), max(arrived_at) as newest
        from ${instances} where ${isShown(serverIds, now)} group by 1, 2, 3, 4, 5, 6) as alike
      group by 1, 2, 3, 4`,
  );
}

export const sumOfCounts = (counts: readonly { count: number }[]): number =>
  counts.reduce((sum, { count }) => sum + count, 0);
