/** For each server, the clients that called it in a range. */
import { and, gte } from 'drizzle-orm';
import { groupBy } from '../../model/collections';
import { NOT_REPORTED, OTHER } from '../../model/names';
import { callsIn } from '../../model/stats';
import { compacted, type TallyPart } from '../../model/tally';
import { DAY, floorTo, MINUTE, type Range } from '../../model/time';
import { describeCallers } from '../../store/callers/describe-callers';
import { isAmong } from '../../store/db/bulk';
import type { Db } from '../../store/db/database';
import { type CallerRow, callers, type ClientName, clientNames } from '../../store/db/tuning-schema';
import { clientSeriesId, clientsOf } from '../../store/rollups/clients';
import { finestWidth, piecesOf } from '../../store/rollups/grains';
import { readParts } from '../../store/rollups/read';
import type { Remember } from '../../store/rollups/remember';

// Most calls arrive within this time, and so leave what is older as it was.
const OPEN_MS = 5 * MINUTE;

export interface Dependent {
  client: string;
  calls: TallyPart;
  /** The shortest that it waits for any of the server's tools. */
  deadlineMs: number | null;
}

type ByClient = [seriesId: number, calls: TallyPart][];

async function readPiece(db: Db, serverIds: number[], range: Range): Promise<(serverId: number) => ByClient> {
  const rowsOf = groupBy(
    await readParts(db, { serverIds: serverIds.map(clientsOf), range }),
    ({ serverId }) => serverId,
  );
  return (serverId) =>
    (rowsOf.get(clientsOf(serverId)) ?? []).map(({ seriesId, rollups }) => [seriesId, compacted(rollups)]);
}

function dependentsOf(
  parts: ByClient,
  named: readonly ClientName[],
  known: readonly CallerRow[],
  now: number,
): Dependent[] {
  const names = new Map(named.map(({ seriesId, name }) => [seriesId, name || NOT_REPORTED]));
  const deadlines = groupBy([...describeCallers(known, now).values()].flat(), ({ client }) =>
    names.get(clientSeriesId(client ?? '')),
  );
  return Array.from(
    groupBy(parts, ([id]) => names.get(id) ?? OTHER),
    ([client, own]) => {
      const shortestMs = Math.min(
        ...(deadlines.get(client) ?? []).map(({ deadlineMs }) => deadlineMs ?? Infinity),
      );
      return {
        client,
        calls: compacted(own.map(([, calls]) => calls)),
        deadlineMs: shortestMs === Infinity ? null : shortestMs,
      };
    },
  ).filter(({ calls }) => callsIn(calls) > 0);
}

/** `shape` turns a server's dependents into what is kept of them, and `key` names all else that it depends on. */
export async function readDependents<Shaped>(
  db: Db,
  remember: Remember,
  { serverIds, range, key }: { serverIds: number[]; range: Range; key: string },
  shape: (dependent: Dependent, serverId: number) => Shaped,
  now: number,
): Promise<(serverId: number) => Shaped[]> {
  const openFrom = Math.min(range.to, now) - OPEN_MS;
  const cut = Math.max(range.from, floorTo(openFrom, finestWidth(openFrom, now)));
  const pieces = await Promise.all(
    [...piecesOf({ from: range.from, to: cut }), { from: cut, to: range.to }].map((piece) =>
      remember({ key: `clients ${piece.from} ${piece.to}`, until: piece.to, serverIds }, (some) =>
        readPiece(db, some, piece),
      ),
    ),
  );
  // Any call can teach a deadline, also one after the range.
  return remember(
    { key: `dependents ${range.from} ${range.to} ${key}`, until: Infinity, serverIds },
    async (some) => {
      const knownOf = groupBy(
        await db.select().from(callers).where(isAmong(callers.serverId, some)),
        ({ serverId }) => serverId,
      );
      const namedOf = groupBy(
        await db
          .select()
          .from(clientNames)
          .where(and(isAmong(clientNames.serverId, some), gte(clientNames.lastAt, floorTo(range.from, DAY)))),
        ({ serverId }) => serverId,
      );
      return (id) =>
        dependentsOf(
          pieces.flatMap((pieceOf) => pieceOf(id)),
          namedOf.get(id) ?? [],
          knownOf.get(id) ?? [],
          now,
        ).map((one) => shape(one, id));
    },
  );
}
