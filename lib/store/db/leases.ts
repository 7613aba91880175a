import { and, eq, lt, or, sql } from 'drizzle-orm';
import type { Db } from './database';
import { leases } from './probe-schema';

/** Takes or renews a lease, and returns whether `holder` now has it. The database's clock decides, since replicas' differ. */
export async function takeLease(db: Db, name: string, holder: string, forMs: number): Promise<boolean> {
  const mine = { holder, expiresAt: sql`now() + ${forMs}::int * interval '1 millisecond'` };
  const rows = await db
    .insert(leases)
    .values({ name, ...mine })
    .onConflictDoUpdate({
      target: leases.name,
      set: mine,
      setWhere: or(eq(leases.holder, holder), lt(leases.expiresAt, sql`now()`)),
    })
    .returning({ name: leases.name });
  return rows.length > 0;
}

export async function releaseLease(db: Db, name: string, holder: string): Promise<void> {
  await db.delete(leases).where(and(eq(leases.name, name), eq(leases.holder, holder)));
}
