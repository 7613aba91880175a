import { type SQL, sql } from 'drizzle-orm';
import { getOrAdd } from '../../model/collections';
import { messageOf } from '../../model/error-groups';
import { LIMITS } from '../../model/limits';
import { FAILED_OUTCOMES } from '../../model/stats';
import { selectRows } from '../db/bulk';
import type { Db } from '../db/database';
import { type ErrorSighting, errorSightings } from '../db/error-schema';
import type { SpanRow } from '../db/span-schema';

/** Makes one of two sightings of an error. The stored one must be called `old`. */
export const JOIN_SIGHTINGS: SQL = sql`on conflict (server_id, outcome, message) do update set
  first_version = case when excluded.first_at < old.first_at then excluded.first_version else old.first_version end,
  first_at = least(old.first_at, excluded.first_at), last_at = greatest(old.last_at, excluded.last_at)`;

/** `rows` have just been stored or marked. The caller must hold the servers' locks. */
export async function storeSightings(tx: Db, rows: readonly SpanRow[]): Promise<void> {
  const byServer = new Map<number, Map<string, ErrorSighting>>();
  for (const { serverId, callOutcome: outcome, error, version, callAt, endedAt } of rows) {
    if (!serverId || !outcome || outcome === 'ok' || !FAILED_OUTCOMES.includes(outcome)) continue;
    const [own, message, at] = [
      getOrAdd(byServer, serverId, () => new Map()),
      messageOf(error),
      callAt ?? endedAt,
    ];
    const key = `${outcome} ${message}`;
    const seen = own.get(key) ?? {
      serverId,
      outcome,
      message,
      firstAt: at,
      firstVersion: version,
      lastAt: at,
    };
    if (at < seen.firstAt) Object.assign(seen, { firstAt: at, firstVersion: version });
    seen.lastAt = Math.max(seen.lastAt, at);
    if (own.size < LIMITS.errorsPerServer) own.set(key, seen);
  }
  const sightings = [...byServer.values()].flatMap((own) => [...own.values()]);
  if (sightings.length === 0) return;
  await tx.execute(sql`
    insert into ${errorSightings} as old select * from (${selectRows(errorSightings, sightings)}) as seen(server_id, outcome, message)
    where exists (select from ${errorSightings} own where (own.server_id, own.outcome, own.message) = (seen.server_id, seen.outcome, seen.message))
      or (select count(*) from ${errorSightings} other where other.server_id = seen.server_id) < ${LIMITS.errorsPerServer}::int
    ${JOIN_SIGHTINGS}`);
}
