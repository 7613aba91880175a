/** Reads the last five minutes of a range, which a status is about. */
import { type Slice, sliceOf } from '../../alerts/detect/evidence';
import { discounted, seriesKey } from '../../alerts/read-slices';
import { getOrAdd, groupBy, idsOf } from '../../model/collections';
import { formatAge } from '../../model/format';
import { CONTENT_METHODS } from '../../model/methods';
import { addTally, ALL_TOOLS, emptyTally, type Tally } from '../../model/tally';
import { floorTo, MINUTE, type Range, SECOND } from '../../model/time';
import type { Db } from '../../store/db/database';
import { finestWidth } from '../../store/rollups/grains';
import { readTallies } from '../../store/rollups/read';
import { readMethodSeries } from '../../store/servers/method-series';
import type { RecentCalls } from './no-failures';
import { readEndedJobs } from './recent-jobs';
import type { StatusInputs } from './status';

export const RECENT_MS = 5 * MINUTE;
const TASK_POLLS = ['tasks/get', 'tasks/result'];

/** Each server's requests with any of these methods, added up. */
async function readMethods(
  db: Db,
  serverIds: number[],
  names: readonly string[],
  range: Range,
): Promise<Map<number, Tally>> {
  const methods = await readMethodSeries(db, serverIds, names);
  if (methods.length === 0) return new Map();
  const query = { serverIds: methods.map(({ serverId }) => serverId), seriesIds: idsOf(methods), range };
  const totals = new Map<number, Tally>();
  for (const { serverId, tally } of await readTallies(db, query, []))
    addTally(getOrAdd(totals, serverId, emptyTally), tally);
  return totals;
}

/** Gives a server's calls of the five minutes, of their last two rollups and of their last one, and the same calls as rules see them. */
export async function readRecent(
  db: Db,
  serverIds: number[],
  range: Range,
  now: number,
): Promise<
  (
    serverId: number,
  ) => Pick<StatusInputs, 'recent' | 'latest' | 'content' | 'endedJobs'> & { slices: readonly Slice[] }
> {
  const end = Math.min(range.to, now);
  const start = Math.max(range.from, end - RECENT_MS);
  const step = finestWidth(start, now);
  const from = floorTo(start, step);
  const recent = { from, to: range.to };
  const rows = await readTallies(db, { serverIds, seriesIds: [ALL_TOOLS], range: recent, step });
  const rowsOf = groupBy(
    rows.toSorted((a, b) => b.at - a.at),
    (row) => row.serverId,
  );
  const whole = new Map(
    Array.from(rowsOf, ([id, own]) => [
      seriesKey(id, ALL_TOOLS),
      own.map(({ at, tally }) => sliceOf(at, step, tally)),
    ]),
  );
  const slices = await discounted(db, whole, serverIds, from);
  const content = await readMethods(
    db,
    serverIds.filter((id) => !rowsOf.has(id)),
    CONTENT_METHODS,
    recent,
  );
  const endedJobs = await readEndedJobs(db, serverIds, recent);
  // A server's own spans show that its tasks are polled, but only the shim, wrapper and guard report them as jobs.
  const unseenTasks = await readMethods(
    db,
    serverIds.filter((id) => !endedJobs.has(id)),
    TASK_POLLS,
    recent,
  );
  const last = floorTo(end - 1, step);

  return (serverId) => {
    const since = (time: number): RecentCalls => ({
      tally: (rowsOf.get(serverId) ?? []).reduce(
        (sum, { at, tally }) => (at >= time ? addTally(sum, tally) : sum),
        emptyTally(),
      ),
      length: formatAge(Math.max(SECOND, end - time)),
      hasUnseenTasks: (unseenTasks.get(serverId)?.ok ?? 0) > 0,
    });
    return {
      recent: since(from),
      latest: [last - step, last].filter((time) => time > from).map(since),
      content: content.get(serverId),
      endedJobs: endedJobs.get(serverId) ?? [],
      slices: slices.get(seriesKey(serverId, ALL_TOOLS)) ?? [],
    };
  };
}
