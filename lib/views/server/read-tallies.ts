/** A server's figures come from its rollups, unless they are asked for by something that rollups do not tell apart. */
import { groupBy } from '../../model/collections';
import { ALL_TOOLS, type Tally } from '../../model/tally';
import { MINUTE, type Range } from '../../model/time';
import { hasTraits, readAlikeCalls, tallyOf } from '../../store/calls/groups';
import type { Db } from '../../store/db/database';
import { readTallies } from '../../store/rollups/read';

export const NARROWING = ['client', 'version', 'instance'] as const;
export type Narrowing = Partial<Record<(typeof NARROWING)[number], string>>;

export const isNarrowed = (query: Narrowing): boolean => NARROWING.some((key) => query[key] !== undefined);

interface Asked {
  range: Range;
  /** Without one, each series has one tally. */
  step?: number;
  /** Without one, all series are read. */
  seriesId?: number;
  only: Narrowing;
}

/** Jobs have no client, version or instance, and so are left out of narrowed figures. */
export async function readServerTallies(
  db: Db,
  serverId: number,
  { range, step, seriesId, only }: Asked,
  now: number,
): Promise<{ seriesId: number; at: number; tally: Tally }[]> {
  if (!isNarrowed(only) && (step ?? MINUTE) >= MINUTE)
    return readTallies(db, {
      serverIds: [serverId],
      seriesIds: seriesId === undefined ? undefined : [seriesId],
      range,
      step,
    });
  const groups = (await readAlikeCalls(db, serverId, range, now, step)).filter((calls) =>
    hasTraits(calls, only),
  );
  const bySeries = groupBy(groups, (calls) => calls.seriesId).set(
    ALL_TOOLS,
    groups.filter(({ toolCall }) => toolCall),
  );
  return [...bySeries]
    .filter(([id]) => id === (seriesId ?? id))
    .flatMap(([id, own]) =>
      Array.from(
        groupBy(own, ({ at }) => at),
        ([at, inStep]) => ({ seriesId: id, at, tally: tallyOf(inStep, id !== ALL_TOOLS) }),
      ),
    );
}
