import { and, desc, eq, gte, lt } from 'drizzle-orm';
import type { CircuitState } from '../../../protocol/conventions';
import { iso, type Range } from '../../model/time';
import type { Db } from '../db/database';
import { circuitChanges } from '../db/schema';

export const MAX_CIRCUIT_CHANGES = 200;

export interface CircuitChange {
  at: string;
  instance: string;
  caller: string | null;
  tool: string;
  state: CircuitState;
  cause: string | null;
}

/** Newest first. */
export async function readCircuitHistory(db: Db, serverId: number, range: Range): Promise<CircuitChange[]> {
  const { at: time } = circuitChanges;
  const rows = await db
    .select()
    .from(circuitChanges)
    .where(and(eq(circuitChanges.serverId, serverId), gte(time, range.from), lt(time, range.to)))
    // A fast probe begins and ends within one millisecond.
    .orderBy(desc(time), eq(circuitChanges.state, 'half_open'))
    .limit(MAX_CIRCUIT_CHANGES);
  return rows.map(({ at, instance, caller, tool, state, cause }) => ({
    at: iso(at),
    instance,
    caller,
    tool,
    state,
    cause,
  }));
}
