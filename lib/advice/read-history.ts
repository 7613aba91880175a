/** Reads tools' past in periods that are split at deploys, without the calls that are left out. */
import { groupBy, idsOf } from '../model/collections';
import { HISTOGRAMS } from '../model/tally';
import { ceilTo, DAY, floorTo, HOUR, MINUTE, type Range } from '../model/time';
import type { Db } from '../store/db/database';
import { readRunsOf, type VersionRun } from '../store/deploys/runs';
import { finestWidth, stepsIn } from '../store/rollups/grains';
import { readTallies } from '../store/rollups/read';
import type { Kind } from './choose-samples';
import { type History, historyOf, needsOlder, olderOf, type PeriodStart, weekOf } from './history';
import { readLeftOut, type ServerPeriod } from './left-out';
import { sift, type Sieve } from './sift';
import { cutAt, type Slice } from './slices';

const MAX_DEPLOYS = 4;
const ROLLED_OUT_MS = 2 * MINUTE;

/** A period starts where each recent deploy was complete, or else began. Another holds the hour before, for comparison. */
function deployStarts(runs: readonly VersionRun[], now: number): PeriodStart[] {
  const edge = (at: number): number => ceilTo(at, finestWidth(at, now));
  const newest = Math.max(...runs.map(({ to }) => to));
  return runs.slice(-MAX_DEPLOYS - 1).flatMap((run, at, recent) => {
    const before = recent[at - 1];
    if (!before) return [];
    const wasReplaced = before.to > run.from && before.to < run.to - ROLLED_OUT_MS;
    const wasUndone = run === recent.at(-1) && run.to < newest - ROLLED_OUT_MS;
    const start = floorTo(run.from, finestWidth(run.from, now));
    return [
      { from: wasReplaced ? edge(before.to) : start, version: run.version },
      ...(wasUndone ? [{ from: edge(run.to), version: before.version }] : []),
      { from: floorTo(run.from - HOUR, finestWidth(run.from - HOUR, now)) },
    ];
  });
}

export interface Wanted {
  id: number;
  serverId: number;
  kind: Kind;
  name: string;
}

/** What splits the past of one server. Servers that have neither are read together. */
interface Splits {
  deploys: readonly PeriodStart[];
  leftOut: readonly ServerPeriod[];
}

const edgesOf = ({ deploys, leftOut }: Splits): number[] => [
  ...deploys.map(({ from }) => from),
  ...leftOut.flatMap(({ from, to }) => [from, to]),
];

/** Gives each series' slices, oldest first. Ranges that are whole steps of a grain, with few gaps, are read as one. */
async function readSlices(
  db: Db,
  wanted: readonly Wanted[],
  ranges: readonly Range[],
): Promise<(seriesId: number) => Slice[]> {
  const range = { from: ranges[0]!.from, to: ranges.at(-1)!.to };
  const step = [MINUTE, HOUR, DAY].find(
    (width) =>
      range.to > range.from &&
      range.to - range.from <= 2 * width * ranges.length &&
      ranges.every(({ from, to }) => to - from === width && from % width === 0),
  );
  const serverIds = [...new Set(wanted.map(({ serverId }) => serverId))];
  const rows = await readTallies(
    db,
    {
      serverIds,
      // Each of the series would be looked for under each of the servers.
      seriesIds: serverIds.length === 1 ? idsOf(wanted) : undefined,
      ...(step ? { range, step } : { periods: ranges.map((own) => ({ ...own, at: own.from })) }),
    },
    HISTOGRAMS,
  );
  const ends = new Map(ranges.map(({ from, to }) => [from, to]));
  const rowsOf = groupBy(rows, ({ seriesId }) => seriesId);
  return (seriesId) =>
    (rowsOf.get(seriesId) ?? [])
      .filter(({ at }) => ends.has(at))
      .map(({ at, tally }) => ({ from: at, to: ends.get(at)!, tally }))
      .toSorted((a, b) => a.from - b.from);
}

async function readTogether(
  db: Db,
  wanted: readonly Wanted[],
  splits: Splits,
  now: number,
): Promise<Map<number, History>> {
  const { deploys } = splits;
  const [week, older] = [weekOf(now), olderOf(now)];
  const historyFrom = async (one: Wanted, slices: readonly Slice[]): Promise<History> => {
    const sieve: Sieve = {
      leftOut: splits.leftOut.filter(({ tool }) => !tool || (one.kind === 'tool' && tool === one.name)),
      deploys: deploys.flatMap(({ from, version }) => (version === undefined ? [] : from)),
      findsSpells: one.kind === 'tool',
      read: async (ranges) => (await readSlices(db, [one], ranges))(one.id),
      now,
    };
    return historyOf(await sift(slices, sieve), sieve, deploys);
  };
  const edges = edgesOf(splits);
  const weekFor = await readSlices(db, wanted, cutAt(week.range, [...week.starts, ...edges]));
  const histories = new Map<number, History>();
  for (const one of wanted) histories.set(one.id, await historyFrom(one, weekFor(one.id)));

  const scarce = wanted.filter(({ id, kind }) => needsOlder(histories.get(id)!, kind));
  if (scarce.length === 0) return histories;
  const olderFor = await readSlices(db, scarce, cutAt(older, [...stepsIn(older, DAY), ...edges]));
  for (const one of scarce) {
    const slices = olderFor(one.id);
    if (slices.length > 0) histories.set(one.id, await historyFrom(one, [...slices, ...weekFor(one.id)]));
  }
  return histories;
}

/** By series id. */
export async function readHistory(
  db: Db,
  wanted: readonly Wanted[],
  now: number,
): Promise<Map<number, History>> {
  const serverIds = [...new Set(wanted.map(({ serverId }) => serverId))];
  const [leftOutOf, runsOf] = await Promise.all([readLeftOut(db, serverIds, now), readRunsOf(db, serverIds)]);
  const splitsOf = new Map(
    serverIds.map((id): [number, Splits] => [
      id,
      { deploys: deployStarts(runsOf.get(id) ?? [], now), leftOut: leftOutOf.get(id) ?? [] },
    ]),
  );
  const groups = groupBy(wanted, ({ serverId }) =>
    edgesOf(splitsOf.get(serverId)!).length > 0 ? serverId : 0,
  );
  const histories = new Map<number, History>();
  for (const together of groups.values())
    for (const [id, own] of await readTogether(db, together, splitsOf.get(together[0]!.serverId)!, now))
      histories.set(id, own);
  return histories;
}
