import { and, desc, eq } from 'drizzle-orm';
import { z } from 'zod';
import { CIRCUIT_STATES } from '../../../protocol/conventions';
import { pick } from '../../model/collections';
import { named, time } from '../../model/shapes';
import { iso, type Range } from '../../model/time';
import { within } from '../db/conditions';
import type { Db } from '../db/database';
import { circuitChanges } from '../db/instance-schema';
import { circuitSchema } from './circuits';

const MAX_CIRCUIT_CHANGES = 200;

export const circuitChangeSchema = named(
  'CircuitChange',
  circuitSchema
    .omit({ environment: true, nextProbeAt: true })
    .extend({ at: time, state: z.enum(CIRCUIT_STATES) }),
);
export type CircuitChange = z.infer<typeof circuitChangeSchema>;

/** Returns the newest changes first. */
export async function readCircuitHistory(db: Db, serverId: number, range: Range): Promise<CircuitChange[]> {
  const rows = await db
    .select(pick(circuitChanges, 'at', 'instance', 'caller', 'tool', 'state', 'cause'))
    .from(circuitChanges)
    .where(and(eq(circuitChanges.serverId, serverId), within(circuitChanges.at, range)))
    // A fast probe begins and ends within one millisecond.
    .orderBy(desc(circuitChanges.at), eq(circuitChanges.state, 'half_open'))
    .limit(MAX_CIRCUIT_CHANGES);
  return rows.map((row) => ({ ...row, at: iso(row.at) }));
}
