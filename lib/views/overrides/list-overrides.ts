import { and, eq, gt, or } from 'drizzle-orm';
import type { z } from 'zod';
import { formatCount, formatDuration } from '../../model/format';
import { describeControl } from '../../model/override-words';
import { each, flag, named, number, object, text, time, where } from '../../model/shapes';
import { iso, type Range } from '../../model/time';
import { equalsIfGiven } from '../../store/db/conditions';
import type { Db } from '../../store/db/database';
import { overrides } from '../../store/db/override-schema';
import { servers } from '../../store/db/schema';
import { sumOfCounts } from '../../store/live/instance-counts';
import { type Obedience, readObedience } from '../../store/overrides/obedience';
import {
  readOverrides,
  storedOverrideSchema,
  viewOfOverride,
  wasInForce,
} from '../../store/overrides/read-overrides';
import { findServer } from '../../store/servers/find-server';

export const overrideSchema = named(
  'Override',
  storedOverrideSchema.extend({
    ...where,
    active: flag.describe('It has neither expired nor been ended.'),
    instances: number.describe("How many of the server's live instances say that it is in force."),
    ofInstances: number,
    callers: number.describe('How many client guards say so.'),
    reach: text.describe('Those counts in a sentence, with what holds it back.'),
  }),
);
export type OverrideView = z.infer<typeof overrideSchema>;

export const controlSchema = object(each(number, 'instances', 'ofInstances', 'callers')).describe(
  "How many of a server's live instances, and of its callers, obey overrides.",
);
export type ControlCounts = z.infer<typeof controlSchema>;

export const overrideListSchema = object({
  overrides: overrideSchema.array().describe('The newest first.'),
  control: controlSchema.optional(),
  now: time,
});
export type OverrideList = z.infer<typeof overrideListSchema>;

function countsOf(some: readonly Obedience[], all: readonly Obedience[]): ControlCounts {
  return {
    instances: sumOfCounts(some.filter(({ isCaller }) => !isCaller)),
    ofInstances: sumOfCounts(all.filter(({ isCaller }) => !isCaller)),
    callers: sumOfCounts(some.filter(({ isCaller }) => isCaller)),
  };
}

export const countControl = (all: readonly Obedience[]): ControlCounts =>
  countsOf(
    all.filter(({ control }) => control),
    all,
  );

type Row = Awaited<ReturnType<typeof readOverrides>>[number];

function describe(row: Row, all: readonly Obedience[], now: number): OverrideView {
  const obeying = all.flatMap((alike) => {
    const obeyed = alike.control?.overrides.find(({ id }) => id === row.id);
    return obeyed ? { ...alike, obeyed } : [];
  });
  const active = row.endsAt > now;
  // A process ends an override at its expiry by itself, whatever its last heartbeat says.
  const counts = countsOf(row.expiresAt > now ? obeying : [], all);
  const without = counts.ofInstances - countControl(all).instances;
  const bounded = obeying.flatMap(({ obeyed }) =>
    obeyed.timeoutMs && obeyed.timeoutMs !== row.timeoutMs ? formatDuration(obeyed.timeoutMs) : [],
  );
  const isPartial = obeying.some(
    ({ obeyed }) => !obeyed.timeoutMs !== !row.timeoutMs || !obeyed.circuit !== !row.circuit,
  );
  const remarks = [
    `In force on ${describeControl(counts)}`,
    row.tool !== null && row.seriesId === null && 'no call to a tool of this name has been seen',
    without > 0 && `${formatCount(without)} ${without === 1 ? 'does' : 'do'} not have control turned on`,
    bounded.length > 0 && `the server's bounds hold the timeout at ${[...new Set(bounded)].join(' or ')}`,
    isPartial && "the server's bounds allow only a part of it",
  ];
  const lingers = counts.instances + counts.callers > 0;
  return {
    ...viewOfOverride(row),
    server: row.server,
    environment: row.environment,
    active,
    ...counts,
    reach: active
      ? remarks.filter(Boolean).join('; ')
      : lingers
        ? `Still in force on ${describeControl(counts)}`
        : 'No longer in force',
  };
}

export async function describeOverrideWithId(db: Db, id: string, now: number): Promise<OverrideView> {
  const [row] = await readOverrides(db, eq(overrides.id, id));
  return describe(row!, (await readObedience(db, [row!.serverId], now))(row!.serverId), now);
}

/** The fleet's overrides that are in force. */
export async function listOverrides(
  db: Db,
  query: { environment?: string; server?: string },
  now: number,
): Promise<OverrideList> {
  const isChosen = query.server
    ? eq(overrides.serverId, (await findServer(db, query.server, query.environment)).id)
    : equalsIfGiven(servers.environment, query.environment);
  const rows = await readOverrides(db, and(gt(overrides.endsAt, now), isChosen));
  const obedienceOf = await readObedience(db, [...new Set(rows.map(({ serverId }) => serverId))], now);
  return { overrides: rows.map((row) => describe(row, obedienceOf(row.serverId), now)), now: iso(now) };
}

/** A server's overrides that are in force, or were in the range. */
export async function listServerOverrides(
  db: Db,
  server: { id: number },
  range: Range,
  now: number,
): Promise<OverrideList> {
  const [rows, obedienceOf] = await Promise.all([
    readOverrides(
      db,
      and(eq(overrides.serverId, server.id), or(wasInForce(range), gt(overrides.endsAt, now))),
    ),
    readObedience(db, [server.id], now),
  ]);
  const all = obedienceOf(server.id);
  return { overrides: rows.map((row) => describe(row, all, now)), control: countControl(all), now: iso(now) };
}
