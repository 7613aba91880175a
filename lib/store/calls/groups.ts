/** Figures for any choice of one server's calls, which rollups can give only by tool. */
import { eq } from 'drizzle-orm';
import { getOrAdd, groupBy } from '../../model/collections';
import { type Bins, decode, type Histogram, valueOf } from '../../model/histogram';
import { NOT_REPORTED } from '../../model/names';
import {
  addCall,
  ALL_TOOLS,
  emptyTally,
  HISTOGRAM_OF,
  isLatency,
  LATENCIES,
  type Tally,
} from '../../model/tally';
import { ceilTo, floorTo, MINUTE, type Range, splitAt } from '../../model/time';
import type { Db } from '../db/database';
import { series } from '../db/schema';
import { recall } from '../rollups/remember';
import { type CallFilter, TRAITS } from './filter';
import { type Kind, type KindCount, kindOf } from './kinds';
import { countCalls, NARROW_MS } from './summaries';
import { readTraitsById, type Traits } from './traits';

/** Calls that differ only in their time and duration. */
export interface AlikeCalls extends Kind, Traits, Omit<KindCount, 'key'> {
  /** Or the method, if they are no tool calls. */
  tool: string;
}

export async function withNames(
  db: Db,
  serverId: number,
  counts: readonly KindCount[],
): Promise<AlikeCalls[]> {
  if (counts.length === 0) return [];
  const kinds = counts.map(({ key }) => kindOf(key));
  const rows = await db
    .select({ id: series.id, name: series.name })
    .from(series)
    .where(eq(series.serverId, serverId));
  const names = new Map(rows.map(({ id, name }) => [id, name]));
  const traitsOf = await readTraitsById(
    db,
    kinds.map(({ traitsId }) => traitsId),
  );
  return kinds.map((kind, at) => {
    const { calls, sumMs, durations } = counts[at]!;
    return Object.assign(kind, traitsOf(kind.traitsId), {
      tool: names.get(kind.seriesId) ?? '',
      calls,
      sumMs,
      durations,
    });
  });
}

/** All of a server's requests that ended in a range. With `stepMs`, those of different steps are kept apart. */
export async function readAlikeCalls(
  db: Db,
  serverId: number,
  { from, to }: Range,
  now: number,
  stepMs?: number,
): Promise<AlikeCalls[]> {
  const remember = await recall(db, [serverId], now);
  const read = async (range: Range): Promise<AlikeCalls[]> =>
    withNames(db, serverId, await countCalls(db, serverId, range, stepMs));
  const recalled = async (piece: Range): Promise<AlikeCalls[]> => {
    const question = {
      key: `alike ${piece.from} ${piece.to} ${stepMs}`,
      until: piece.to,
      serverIds: [serverId],
    };
    return (await remember(question, () => read(piece).then((groups) => () => groups)))(serverId);
  };
  // Most pieces stay the same while a range's ends move with the clock, and while calls arrive.
  const live = floorTo(now, MINUTE);
  const edges = [ceilTo(from, MINUTE), ceilTo(from, NARROW_MS), floorTo(now - MINUTE, NARROW_MS), live];
  const pieces: AlikeCalls[][] = [];
  for (const piece of splitAt({ from, to }, edges))
    pieces.push(await (piece.to <= live ? recalled : read)(piece));
  return pieces.flat();
}

export type GroupFilter = Omit<CallFilter, 'trace' | 'maxMs' | 'okMinMs' | 'waits' | 'error'>;

const isSame = (value: string | null, given: string | undefined): boolean =>
  given === undefined || (value ?? NOT_REPORTED).toLowerCase() === given.toLowerCase();

export const hasTraits = (calls: AlikeCalls, filter: GroupFilter): boolean =>
  TRAITS.every((trait) => isSame(calls[trait], filter[trait]));

/** Whether the calls pass a filter, as `callsWhere` decides that in SQL, given a tool's exact name. Their duration is left to `countPassing`. */
export function passes(calls: AlikeCalls, filter: GroupFilter): boolean {
  const { tool, method, outcome, minMs } = filter;
  const name = method ?? tool;
  return (
    calls.toolCall === (method === undefined) &&
    (name === undefined || calls.tool === name) &&
    (!outcome || outcome.includes(calls.outcome)) &&
    (minMs === undefined || tool !== undefined || !calls.wait) &&
    hasTraits(calls, filter)
  );
}

/** The count is exact if `minMs` lies between two bins of a histogram. */
export function countPassing(calls: AlikeCalls, filter: GroupFilter): number {
  const { minMs } = filter;
  if (!passes(calls, filter)) return 0;
  if (minMs === undefined) return calls.calls;
  let count = 0;
  calls.durations.forEach((own, bin) => valueOf(bin) >= minMs && (count += own));
  return count;
}

// A function takes only so many arguments.
const ADDED_AT_ONCE = 10_000;

function sumOf(all: readonly Bins[]): Histogram {
  const sum = decode(...all.slice(0, ADDED_AT_ONCE));
  return all.length <= ADDED_AT_ONCE ? sum : decode(sum, sumOf(all.slice(ADDED_AT_ONCE)));
}

/** `withWaits`: whether the durations of wait tools count, as they do for the tool itself but not for its server. */
export function tallyOf(groups: readonly AlikeCalls[], withWaits: boolean): Tally {
  const tally = emptyTally();
  const durations = new Map<string | undefined, Bins[]>();
  for (const { outcome, blindSpots, wait, calls, sumMs, durations: own } of groups) {
    addCall(tally, { outcome, blindSpots, inferred: false, overrunMs: 0, durationMs: 0 }, calls, false);
    if (wait && !withWaits) continue;
    getOrAdd(durations, HISTOGRAM_OF[outcome], () => []).push(own);
    if (isLatency(outcome)) tally.latencySumMs += sumMs;
  }
  for (const key of LATENCIES) tally[key] = sumOf(durations.get(key) ?? []);
  return tally;
}

/** Tallies calls as rollups would, by series id. `ALL_TOOLS` holds the total. */
export function talliesOf(groups: readonly AlikeCalls[]): Map<number, Tally> {
  const bySeries = Array.from(
    groupBy(groups, ({ seriesId }) => seriesId),
    ([id, own]) => [id, tallyOf(own, true)] as const,
  );
  return new Map([[ALL_TOOLS, tallyOf(groups, false)], ...bySeries]);
}
