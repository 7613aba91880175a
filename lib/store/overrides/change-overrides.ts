/** Sets and ends overrides. */
import { and, eq, gt, inArray, type SQL, sql } from 'drizzle-orm';
import { z } from 'zod';
import { WHOLE_SERVER } from '../../../protocol/conventions';
import { HAND_CIRCUITS, MAX_OVERRIDE_MS } from '../../../protocol/overrides';
import { RequestError } from '../../model/errors';
import { idOf, newId } from '../../model/ids';
import { choice, field, InputError, number, parse, text } from '../../model/input';
import { LIMITS } from '../../model/limits';
import { cleanName, OTHER } from '../../model/names';
import { MINUTE } from '../../model/time';
import type { Db } from '../db/database';
import { lock } from '../db/locks';
import { type OverrideRow, overrides } from '../db/override-schema';
import { series, servers } from '../db/schema';

const MAX_REASON_LENGTH = 300;
const MAX_IN_FORCE = 100;

export const newOverrideSchema = z.strictObject({
  tool: field(text(LIMITS.nameLength).optional()).describe('Without one, it is for the whole server.'),
  timeoutMs: field(number(z.number().int().min(1).max(MAX_OVERRIDE_MS)).optional()),
  circuit: field(choice(HAND_CIRCUITS).optional()),
  minutes: field(
    number(
      z
        .number()
        .min(0.01)
        .max(MAX_OVERRIDE_MS / MINUTE),
    ),
  ),
  reason: field(text(MAX_REASON_LENGTH)),
});
export type NewOverride = z.output<typeof newOverrideSchema>;

export function parseOverride(input: unknown): NewOverride {
  const given = parse(newOverrideSchema, input);
  if (!given.timeoutMs && !given.circuit)
    throw new InputError(['timeoutMs'], 'is missing, and so is circuit: give at least one');
  if (given.tool === OTHER) throw new InputError(['tool'], 'must name one tool');
  return { ...given, tool: given.tool === WHOLE_SERVER ? undefined : given.tool };
}

/** Letter case matters only between tools that differ in nothing else. */
export async function findTool(
  db: Db,
  serverId: number,
  given: string,
): Promise<{ id: number; name: string } | undefined> {
  const name = cleanName(given) ?? '';
  const similar = await db
    .select({ id: series.id, name: series.name })
    .from(series)
    .where(
      and(eq(series.serverId, serverId), eq(series.kind, 'tool'), sql`lower(name) = lower(${name}::text)`),
    );
  return similar.find((tool) => tool.name === name) ?? (similar.length === 1 ? similar[0] : undefined);
}

type Ending = Pick<OverrideRow, 'ending' | 'endedBy'>;

async function end(tx: Db, where: SQL, ending: Ending, now: number): Promise<void> {
  await tx
    .update(overrides)
    .set({ ...ending, endsAt: now })
    .where(and(where, gt(overrides.endsAt, now)));
}

/** It replaces those that set the same thing on the same tool, so that none comes back when it ends. */
export function addOverride(
  db: Db,
  serverId: number,
  { tool, timeoutMs, circuit, minutes, reason }: NewOverride,
  now: number,
  by: string | null = null,
): Promise<OverrideRow> {
  return db.transaction(async (tx) => {
    await lock(tx, 'server', [serverId]);
    const [server] = await tx.select().from(servers).where(eq(servers.id, serverId));
    if (!server) throw new RequestError(409, 'the server has just been merged into another');
    // A tool that has had no call yet is taken as it was typed.
    const name = tool === undefined ? null : ((await findTool(tx, serverId, tool))?.name ?? tool);
    const inForce = await tx
      .select()
      .from(overrides)
      .where(and(eq(overrides.serverId, serverId), gt(overrides.endsAt, now)));
    const rivals = inForce.filter(
      (one) => one.tool === name && (!!(one.timeoutMs && timeoutMs) || !!(one.circuit && circuit)),
    );
    if (inForce.length - rivals.length >= MAX_IN_FORCE)
      throw new RequestError(409, `a server can have at most ${MAX_IN_FORCE} overrides in force`);
    await end(
      tx,
      inArray(
        overrides.id,
        rivals.map(({ id }) => id),
      ),
      { ending: 'replaced', endedBy: by },
      now,
    );
    const expiresAt = now + Math.round(minutes * MINUTE);
    const times = { createdAt: now, expiresAt, endsAt: expiresAt };
    const [added] = await tx
      .insert(overrides)
      .values({ id: newId(), serverId, tool: name, timeoutMs, circuit, reason, createdBy: by, ...times })
      .returning();
    return added!;
  });
}

/** Undoing one that has ended changes nothing, since two people may click at once. */
export async function undoOverride(db: Db, id: string, now: number, by: string | null = null): Promise<void> {
  const isIt = eq(overrides.id, idOf(id, 'override'));
  if ((await db.select().from(overrides).where(isIt)).length === 0)
    throw new RequestError(404, 'there is no override with this id');
  await end(db, isIt, { ending: 'undone', endedBy: by }, now);
}

export const endOverridesOf = (tx: Db, serverId: number, now: number): Promise<void> =>
  end(tx, eq(overrides.serverId, serverId), { ending: 'server_removed', endedBy: null }, now);

/** A merged server's overrides end, or they would fall on the kept server's processes, for which nobody meant them. */
export async function mergeOverrides(tx: Db, from: number, to: number, now: number): Promise<void> {
  await endOverridesOf(tx, from, now);
  await tx.update(overrides).set({ serverId: to }).where(eq(overrides.serverId, from));
}
