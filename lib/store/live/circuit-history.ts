import { and, desc, eq, gte, lt } from 'drizzle-orm';
import { z } from 'zod';
import { CIRCUIT_STATES } from '../../../protocol/conventions';
import { named, time } from '../../model/shapes';
import { iso, type Range } from '../../model/time';
import type { Db } from '../db/database';
import { circuitChanges } from '../db/schema';
import { circuitSchema } from './circuits';

export const MAX_CIRCUIT_CHANGES = 200;

export const circuitChangeSchema = named(
  'CircuitChange',
  circuitSchema
    .omit({ environment: true, nextProbeAt: true })
    .extend({ at: time, state: z.enum(CIRCUIT_STATES) }),
);
export type CircuitChange = z.infer<typeof circuitChangeSchema>;

/** Returns the newest changes first. */
export async function readCircuitHistory(db: Db, serverId: number, range: Range): Promise<CircuitChange[]> {
  const { at: changedAt } = circuitChanges;
  const rows = await db
    .select()
    .from(circuitChanges)
    .where(and(eq(circuitChanges.serverId, serverId), gte(changedAt, range.from), lt(changedAt, range.to)))
    // A fast probe begins and ends within one millisecond.
    .orderBy(desc(changedAt), eq(circuitChanges.state, 'half_open'))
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
