/** A server's figures come from its rollups, unless they are asked for by something that rollups do not tell apart. */
import { groupBy } from '../../model/collections';
import { ALL_TOOLS, compacted, type Tally, type TallyPart } from '../../model/tally';
import { ceilTo, floorTo, MINUTE, type Range, splitAt } from '../../model/time';
import { type AlikeCalls, hasTraits, readAlikeCalls, tallyOf } from '../../store/calls/groups';
import type { Db } from '../../store/db/database';
import { readParts, readTallies } from '../../store/rollups/read';
import { recall } from '../../store/rollups/remember';

export const NARROWING = ['client', 'version', 'instance'] as const;
export type Narrowing = Partial<Record<(typeof NARROWING)[number], string>>;

export const isNarrowed = (query: Narrowing): boolean => NARROWING.some((key) => query[key] !== undefined);

async function readNarrowed(
  db: Db,
  serverId: number,
  { range, step, only }: { range: Range; step?: number; only: Narrowing },
  now: number,
): Promise<Map<number, AlikeCalls[]>> {
  const groups = (await readAlikeCalls(db, serverId, range, now, step)).filter((calls) =>
    hasTraits(calls, only),
  );
  return groupBy(groups, (calls) => calls.seriesId).set(
    ALL_TOOLS,
    groups.filter(({ toolCall }) => toolCall),
  );
}

/** A tally for each series. Jobs have no client, version or instance, and so are left out of narrowed figures. */
export async function readServerTallies(
  db: Db,
  serverId: number,
  { range, only }: { range: Range; only: Narrowing },
  now: number,
): Promise<{ seriesId: number; tally: Tally }[]> {
  if (!isNarrowed(only)) return readTallies(db, { serverIds: [serverId], range });
  return [...(await readNarrowed(db, serverId, { range, only }, now))].flatMap(([seriesId, own]) =>
    own.length > 0 ? { seriesId, tally: tallyOf(own, seriesId !== ALL_TOOLS) } : [],
  );
}

type Step = [at: number, calls: TallyPart];

/** One series in steps. Those that are over are remembered, since a busy server's take long to add up. */
export async function readSteps(
  db: Db,
  serverId: number,
  asked: { range: Range; step: number; seriesId: number; only: Narrowing },
  now: number,
): Promise<Step[]> {
  const { range, step, seriesId, only } = asked;
  if (isNarrowed(only) || step < MINUTE) {
    const own = (await readNarrowed(db, serverId, asked, now)).get(seriesId) ?? [];
    return Array.from(
      groupBy(own, ({ at }) => at),
      ([at, inStep]) => [at, tallyOf(inStep, seriesId !== ALL_TOOLS)],
    );
  }
  const serverIds = [serverId];
  const remember = await recall(db, serverIds, now);
  const readPiece = async (piece: Range): Promise<() => Step[]> => {
    const [own] = await readParts(db, { serverIds, seriesIds: [seriesId], range: piece, step });
    const steps = (own?.rollups ?? []).map((rollup): Step => [rollup.at, compacted([rollup])]);
    return () => steps;
  };
  const pieces = await Promise.all(
    splitAt(range, [ceilTo(range.from, step), floorTo(Math.min(range.to, now), step)]).map((piece) =>
      remember(
        { key: `steps ${seriesId} ${piece.from} ${piece.to} ${step}`, until: piece.to, serverIds },
        () => readPiece(piece),
      ),
    ),
  );
  return pieces.flatMap((stepsOf) => stepsOf(serverId));
}
