import type { z } from 'zod';
import { idsOf } from '../../model/collections';
import { quantileOf, size } from '../../model/histogram';
import { each, named, number, object } from '../../model/shapes';
import { DAY, floorTo } from '../../model/time';
import type { Db } from '../db/database';
import { readTallies } from './read';

export const usualSchema = named(
  'Usual',
  object(each(number, 'p50Ms', 'p99Ms', 'samples')).describe('How long the successes of the last week took.'),
);
export type Usual = z.infer<typeof usualSchema>;

/** Returns what is usual for each series, by its id. A series with no success has no entry. */
export async function readUsual(
  db: Db,
  of: readonly { id: number; serverId: number }[],
  now: number,
): Promise<Map<number, Usual>> {
  const rows = await readTallies(db, {
    serverIds: [...new Set(of.map((one) => one.serverId))],
    seriesIds: [...new Set(idsOf(of))],
    range: { from: floorTo(now - 7 * DAY, DAY), to: floorTo(now + DAY, DAY) },
  });
  const usual = new Map<number, Usual>();
  for (const { seriesId, tally } of rows) {
    const [p50Ms, p99Ms] = [quantileOf(tally.finished, 0.5), quantileOf(tally.finished, 0.99)];
    if (p50Ms !== null && p99Ms !== null)
      usual.set(seriesId, { p50Ms, p99Ms, samples: size(tally.finished) });
  }
  return usual;
}
