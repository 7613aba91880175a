/** Reads the last five minutes of a range, which a status is about. */
import { and, eq, inArray, or } from 'drizzle-orm';
import { type Slice, sliceOf } from '../../alerts/detect/evidence';
import { discounted, seriesKey } from '../../alerts/read-slices';
import { groupBy, idsOf, pick } from '../../model/collections';
import { formatAge } from '../../model/format';
import { CONTENT_METHODS } from '../../model/methods';
import { callsIn } from '../../model/stats';
import { ALL_TOOLS, emptyTally, sumOfParts, type Tally, type TallyPart } from '../../model/tally';
import { floorTo, MINUTE, type Range, SECOND } from '../../model/time';
import { isAmong } from '../../store/db/bulk';
import type { Db } from '../../store/db/database';
import { series } from '../../store/db/schema';
import { finestWidth } from '../../store/rollups/grains';
import { readParts, readTallies } from '../../store/rollups/read';
import type { Remember } from '../../store/rollups/remember';
import type { RecentCalls } from './no-failures';
import type { StatusInputs } from './status';

export const RECENT_MS = 5 * MINUTE;
const TASK_POLLS = ['tasks/get', 'tasks/result'];

/** By server, every kind of job and the methods that bear on a status, with their counts in the range. */
async function readOthers(
  db: Db,
  serverIds: number[],
  range: Range,
): Promise<Map<number, { kind: string; name: string; tally: Tally }[]>> {
  const isWanted = or(
    eq(series.kind, 'job'),
    and(eq(series.kind, 'method'), inArray(series.name, [...CONTENT_METHODS, ...TASK_POLLS])),
  );
  const found = await db
    .select(pick(series, 'id', 'serverId', 'kind', 'name'))
    .from(series)
    .where(and(isAmong(series.serverId, serverIds), isWanted));
  const owners = [...new Set(found.map(({ serverId }) => serverId))];
  const rows = await readTallies(db, { serverIds: owners, seriesIds: idsOf(found), range }, []);
  const tallies = new Map(rows.map(({ seriesId, tally }) => [seriesId, tally]));
  const counted = found.map((one) => ({ ...one, tally: tallies.get(one.id) ?? emptyTally() }));
  return groupBy(counted, ({ serverId }) => serverId);
}

/** The last five minutes of a widened range, in whole rollups. */
function recentPartOf(range: Range, now: number): Range & { step: number; end: number } {
  const end = Math.min(range.to, now);
  const start = Math.max(range.from, end - RECENT_MS);
  const step = finestWidth(start, now);
  return { from: floorTo(start, step), to: range.to, step, end };
}

interface Stored extends Pick<StatusInputs, 'content' | 'endedJobs'> {
  /** Newest first. */
  rollups: (TallyPart & { at: number })[];
  /** The calls since each of the `starts`. */
  tallies: Tally[];
  slices: Slice[];
  hasUnseenTasks: boolean;
}

async function readStored(
  db: Db,
  serverIds: number[],
  { from, to, step }: Range & { step: number },
  starts: readonly number[],
): Promise<(serverId: number) => Stored> {
  const range = { from, to };
  const [rows, others] = await Promise.all([
    readParts(db, { serverIds, seriesIds: [ALL_TOOLS], range, step }),
    readOthers(db, serverIds, range),
  ]);
  const rollupsOf = new Map(rows.map(({ serverId, rollups }) => [serverId, rollups]));
  return (serverId) => {
    const rollups = (rollupsOf.get(serverId) ?? []).toSorted((a, b) => b.at - a.at);
    const own = others.get(serverId) ?? [];
    const requests = (methods: readonly string[]): Tally =>
      sumOfParts(
        own.flatMap(({ kind, name, tally }) => (kind === 'method' && methods.includes(name) ? tally : [])),
      );
    const jobs = own.filter(({ kind }) => kind === 'job');
    return {
      rollups,
      tallies: starts.map((start) => sumOfParts(rollups.filter(({ at }) => at >= start))),
      slices: rollups.map((rollup) => sliceOf(rollup.at, step, rollup)),
      content: rollups.length === 0 && own.length > 0 ? requests(CONTENT_METHODS) : undefined,
      endedJobs: jobs.filter(({ tally }) => callsIn(tally) > 0),
      // A server's own spans show that its tasks are polled, but only the shim, wrapper and guard report them as jobs.
      hasUnseenTasks: jobs.length === 0 && own.length > 0 && requests(TASK_POLLS).ok > 0,
    };
  };
}

export interface Recent {
  /** Where the five minutes begin. */
  from: number;
  /** A server's rollups of the five minutes. */
  rollupsOf: (serverId: number) => Stored['rollups'];
  /** Its calls of the five minutes, of their last two rollups and of their last one, and the same calls as rules see them. */
  callsOf: (
    serverId: number,
  ) => Pick<StatusInputs, 'recent' | 'latest' | 'content' | 'endedJobs'> & { slices: readonly Slice[] };
}

export async function readRecent(
  db: Db,
  remember: Remember,
  serverIds: number[],
  range: Range,
  now: number,
): Promise<Recent> {
  const part = recentPartOf(range, now);
  const { from, to, step, end } = part;
  const last = floorTo(end - 1, step);
  const starts = [from, ...[last - step, last].filter((time) => time > from)];
  const storedOf = await remember(
    { key: `recent ${starts.join()} ${to} ${step}`, until: to, serverIds },
    (some) => readStored(db, some, part, starts),
  );
  // Discounts depend on the instances too, and so are not remembered.
  const whole = new Map(serverIds.map((id) => [seriesKey(id, ALL_TOOLS), storedOf(id).slices]));
  const slices = await discounted(db, whole, serverIds, from);
  const lengths = starts.map((start) => formatAge(Math.max(SECOND, end - start)));
  return {
    from,
    rollupsOf: (serverId) => storedOf(serverId).rollups,
    callsOf(serverId) {
      const { tallies, content, endedJobs, hasUnseenTasks } = storedOf(serverId);
      const [recent, ...latest] = tallies.map((tally, at): RecentCalls => ({
        tally,
        length: lengths[at]!,
        hasUnseenTasks,
      }));
      return {
        recent: recent!,
        latest,
        content,
        endedJobs,
        slices: slices.get(seriesKey(serverId, ALL_TOOLS)) ?? [],
      };
    },
  };
}
