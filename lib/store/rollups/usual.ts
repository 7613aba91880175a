import type { z } from 'zod';
import { size } from '../../model/histogram';
import { each, named, number, object } from '../../model/shapes';
import { percentiles } from '../../model/stats';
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
    seriesIds: [...new Set(of.map((one) => one.id))],
    range: { from: floorTo(now - 7 * DAY, DAY), to: floorTo(now + DAY, DAY) },
  });
  const usual = new Map<number, Usual>();
  for (const {
    seriesId,
    tally: { finished },
  } of rows) {
    const [{ ms: p50Ms }, { ms: p99Ms }] = percentiles({ finished, timedOut: new Map() }, 50, 99);
    if (p50Ms !== null && p99Ms !== null) usual.set(seriesId, { p50Ms, p99Ms, samples: size(finished) });
  }
  return usual;
}
