import { sql } from 'drizzle-orm';
import { LIMITS } from '../../model/limits';
import { floorTo, HOUR } from '../../model/time';
import { selectRows } from '../db/bulk';
import type { Db } from '../db/database';
import { type VersionHour, versionHours } from '../db/tuning-schema';

type VersionSeen = [serverId: number, origin: { version: string | null; at: number }, ...unknown[]];

/** The caller must hold the servers' locks. */
export async function storeVersions(tx: Db, origins: readonly VersionSeen[]): Promise<void> {
  const hours = new Map<number, Map<string, VersionHour>>();
  for (const [serverId, { version, at }] of origins) {
    if (version === null) continue;
    const hour = floorTo(at, HOUR);
    const key = serverId * 1e6 + hour / HOUR;
    const versions = hours.get(key) ?? new Map<string, VersionHour>();
    const seen = versions.get(version) ?? { serverId, hour, version, firstAt: at, lastAt: at };
    seen.firstAt = Math.min(seen.firstAt, at);
    seen.lastAt = Math.max(seen.lastAt, at);
    if (versions.size < LIMITS.versionsPerHour) hours.set(key, versions.set(version, seen));
  }
  const rows = [...hours.values()].flatMap((versions) => [...versions.values()]);
  if (rows.length === 0) return;
  await tx.execute(sql`
    insert into ${versionHours} select * from (${selectRows(versionHours, rows)}) as seen(server_id, hour, version)
    where (select count(*) from ${versionHours} other
      where (other.server_id, other.hour) = (seen.server_id, seen.hour) and other.version <> seen.version) < ${LIMITS.versionsPerHour}::int
    on conflict (server_id, hour, version) do update set
      first_at = least(version_hours.first_at, excluded.first_at), last_at = greatest(version_hours.last_at, excluded.last_at)`);
}
