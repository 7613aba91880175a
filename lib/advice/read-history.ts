/** Reads servers' past in periods that are split at deploys, with incidents kept apart. */
import { and, gt, isNull, or } from 'drizzle-orm';
import type { Finding } from '../alerts/detect/evidence';
import { ruleNamed } from '../alerts/rules';
import { groupBy, idsOf, mapValues, pick } from '../model/collections';
import { emptyTally, HISTOGRAMS } from '../model/tally';
import { ceilTo, DAY, floorTo, HOUR, MINUTE, type Range } from '../model/time';
import { alerts } from '../store/db/alert-schema';
import { isAmong } from '../store/db/bulk';
import type { Db } from '../store/db/database';
import { readRunsOf, type VersionRun } from '../store/deploys/runs';
import { finestWidth, widen } from '../store/rollups/grains';
import { readTallies } from '../store/rollups/read';
import { type HistoryPeriod, LASTING_MS, USUAL_MS } from './choose-samples';
import { ENOUGH_SAMPLES, samplesIn } from './observations';

const MAX_HISTORY_MS = 90 * DAY;
const MAX_DEPLOYS = 4;
const ROLLED_OUT_MS = 2 * MINUTE;

type PeriodStart = Pick<HistoryPeriod, 'from' | 'version'>;

export interface History {
  /** By series id, newest first. */
  periods: Map<number, HistoryPeriod[]>;
  /** An incident is under way, and has not lasted long enough to be the new normal. */
  isInIncident: (serverId: number) => boolean;
}

interface Incidents {
  ranges: Range[];
  isOn: boolean;
}

async function readIncidents(
  db: Db,
  serverIds: readonly number[],
  now: number,
): Promise<Map<number, Incidents>> {
  const rows = await db
    .select(pick(alerts, 'serverId', 'since', 'endedAt', 'resolvedAt', 'findings'))
    .from(alerts)
    .where(
      and(
        isAmong(alerts.serverId, serverIds),
        or(isNull(alerts.resolvedAt), gt(alerts.resolvedAt, now - MAX_HISTORY_MS)),
      ),
    );
  const incidents = rows.filter(
    ({ since, resolvedAt, findings }) =>
      (findings as Finding[]).some(({ rule }) => ruleNamed(rule).distortsCalls) &&
      (resolvedAt !== null || since > now - LASTING_MS.slower),
  );
  return mapValues(
    groupBy(incidents, ({ serverId }) => serverId),
    (own) => ({
      ranges: own.map(({ since, endedAt, resolvedAt }) =>
        widen({ from: since, to: endedAt ?? resolvedAt ?? now }, now),
      ),
      isOn: own.some(({ resolvedAt }) => resolvedAt === null),
    }),
  );
}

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

/** Splits a range into the parts inside and outside incidents. */
function partsOf(range: Range, incidents: readonly Range[]): (Range & { isIncident: boolean })[] {
  const inside = incidents
    .flatMap(({ from, to }) => [from, to])
    .filter((at) => at > range.from && at < range.to);
  const edges = [...new Set([range.from, ...inside, range.to])].toSorted((a, b) => a - b);
  return edges.slice(1).map((to, at) => {
    const from = edges[at]!;
    return { from, to, isIncident: incidents.some((incident) => incident.from <= from && incident.to >= to) };
  });
}

type SeriesRef = { id: number; serverId: number };

/** What splits the past of one server. Servers with neither deploys nor incidents are read together. */
interface Splits {
  deploys: readonly PeriodStart[];
  incidents: readonly Range[];
}

const isPlain = ({ deploys, incidents }: Splits): boolean => deploys.length + incidents.length === 0;

/** Reads the periods that begin at `times`, newest first, or at a deploy. The newest lasts `until`. */
async function readPeriods(
  db: Db,
  wanted: readonly SeriesRef[],
  splits: Splits,
  { times, until, step }: { times: readonly number[]; until: number; step?: number },
): Promise<(seriesId: number) => HistoryPeriod[]> {
  const own = splits.deploys.filter(({ from }) => from >= times.at(-1)! && from < until);
  const all: PeriodStart[] = [
    ...times.map((from) => ({ from })),
    ...own.toSorted((a, b) => Number(!!a.version) - Number(!!b.version)),
  ];
  const starts = [...new Map(all.map((start) => [start.from, start])).values()].toSorted(
    (a, b) => b.from - a.from,
  );
  const serverIds = [...new Set(wanted.map(({ serverId }) => serverId))];
  // A period's incidents are filed one millisecond after its start.
  const periods = (): (Range & { at: number })[] =>
    starts.flatMap(({ from }, at) =>
      partsOf({ from, to: starts[at - 1]?.from ?? until }, splits.incidents).map((range) => ({
        ...range,
        at: from + Number(range.isIncident),
      })),
    );
  const rows = await readTallies(
    db,
    {
      serverIds,
      // Each of the series would be looked for under each of the servers.
      seriesIds: serverIds.length === 1 ? idsOf(wanted) : undefined,
      ...(step && isPlain(splits)
        ? { range: { from: times.at(-1)!, to: until }, step }
        : { periods: periods() }),
    },
    HISTOGRAMS,
  );
  const rowsOf = groupBy(rows, ({ seriesId }) => seriesId);
  const none = emptyTally();
  return (seriesId) => {
    const tallies = new Map(rowsOf.get(seriesId)?.map(({ at, tally }) => [at, tally]));
    // Steps with no calls say nothing, and most are such.
    const telling = step
      ? starts.filter(({ from, version }) => version ?? (tallies.has(from) || tallies.has(from + 1)))
      : starts;
    return telling.map(({ from, version }) => ({
      from,
      version,
      calm: tallies.get(from) ?? none,
      incident: tallies.get(from + 1) ?? none,
    }));
  };
}

async function readAllPeriods(
  db: Db,
  wanted: readonly SeriesRef[],
  splits: Splits,
  now: number,
): Promise<[number, HistoryPeriod[]][]> {
  const weekAgo = floorTo(now - USUAL_MS, DAY);
  const hours = [2, 6, 24, 48].map((ago) => floorTo(now - ago * HOUR, HOUR));
  const weekOf = await readPeriods(db, wanted, splits, {
    times: [...hours, floorTo(now - LASTING_MS.faster, DAY), floorTo(now - 5 * DAY, DAY), weekAgo],
    until: floorTo(now, DAY) + DAY,
  });
  const periods = new Map(wanted.map(({ id }) => [id, weekOf(id)]));
  const scarce = wanted.filter(
    ({ id }) => periods.get(id)!.reduce((samples, { calm }) => samples + samplesIn(calm), 0) < ENOUGH_SAMPLES,
  );
  if (scarce.length === 0) return [...periods];
  const times = Array.from(
    { length: (MAX_HISTORY_MS - USUAL_MS) / DAY },
    (_, at) => weekAgo - (at + 1) * DAY,
  );
  const olderOf = await readPeriods(db, scarce, splits, { times, until: weekAgo, step: DAY });
  for (const { id } of scarce) periods.get(id)!.push(...olderOf(id));
  return [...periods];
}

export async function readHistory(db: Db, wanted: readonly SeriesRef[], now: number): Promise<History> {
  const serverIds = [...new Set(wanted.map(({ serverId }) => serverId))];
  const [incidentsOf, runsOf] = await Promise.all([
    readIncidents(db, serverIds, now),
    readRunsOf(db, serverIds),
  ]);
  const splitsOf = new Map(
    serverIds.map((id): [number, Splits] => [
      id,
      { deploys: deployStarts(runsOf.get(id) ?? [], now), incidents: incidentsOf.get(id)?.ranges ?? [] },
    ]),
  );
  const periods: History['periods'] = new Map();
  for (const together of groupBy(wanted, ({ serverId }) =>
    isPlain(splitsOf.get(serverId)!) ? 0 : serverId,
  ).values())
    for (const [id, own] of await readAllPeriods(db, together, splitsOf.get(together[0]!.serverId)!, now))
      periods.set(id, own);
  return { periods, isInIncident: (serverId) => incidentsOf.get(serverId)?.isOn ?? false };
}
