/** Reads a server's past in periods that are split at deploys, with incidents kept apart. */
import { and, eq, gt, isNull, or } from 'drizzle-orm';
import type { Finding } from '../alerts/detect/evidence';
import { ruleNamed } from '../alerts/rules';
import { pick } from '../model/collections';
import { emptyTally, HISTOGRAMS } from '../model/tally';
import { ceilTo, DAY, floorTo, HOUR, MINUTE, type Range } from '../model/time';
import { alerts } from '../store/db/alert-schema';
import type { Db } from '../store/db/database';
import { readRuns, type VersionRun } from '../store/deploys/runs';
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
  inIncident: boolean;
}

async function readIncidents(
  db: Db,
  serverId: number,
  now: number,
): Promise<{ ranges: Range[]; isOn: boolean }> {
  const rows = await db
    .select(pick(alerts, 'since', 'endedAt', 'resolvedAt', 'findings'))
    .from(alerts)
    .where(
      and(
        eq(alerts.serverId, serverId),
        or(isNull(alerts.resolvedAt), gt(alerts.resolvedAt, now - MAX_HISTORY_MS)),
      ),
    );
  const incidents = rows.filter(
    ({ since, resolvedAt, findings }) =>
      (findings as Finding[]).some(({ rule }) => ruleNamed(rule).distortsCalls) &&
      (resolvedAt !== null || since > now - LASTING_MS.slower),
  );
  return {
    ranges: incidents.map(({ since, endedAt, resolvedAt }) =>
      widen({ from: since, to: endedAt ?? resolvedAt ?? now }, now),
    ),
    isOn: incidents.some(({ resolvedAt }) => resolvedAt === null),
  };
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

export async function readHistory(
  db: Db,
  serverId: number,
  seriesIds: number[],
  now: number,
): Promise<History> {
  const incidents = await readIncidents(db, serverId, now);
  const deploys = deployStarts(await readRuns(db, serverId), now);
  const periods = new Map(seriesIds.map((id): [number, HistoryPeriod[]] => [id, []]));

  const extend = async (ids: number[], times: number[], until: number): Promise<void> => {
    const own = deploys.filter(({ from }) => from >= times.at(-1)! && from < until);
    const all: PeriodStart[] = [
      ...times.map((from) => ({ from })),
      ...own.toSorted((a, b) => Number(!!a.version) - Number(!!b.version)),
    ];
    const starts = [...new Map(all.map((start) => [start.from, start])).values()].toSorted(
      (a, b) => b.from - a.from,
    );
    const ranges = starts.flatMap(({ from }, at) =>
      partsOf({ from, to: starts[at - 1]?.from ?? until }, incidents.ranges).map((range) => ({
        ...range,
        at: 2 * at + Number(range.isIncident),
      })),
    );
    const rows = await readTallies(
      db,
      { serverIds: [serverId], seriesIds: ids, periods: ranges },
      HISTOGRAMS,
    );
    const tallies = new Map(rows.map(({ seriesId, at, tally }) => [`${seriesId} ${at}`, tally]));
    const none = emptyTally();
    for (const id of ids) {
      const tallyIn = (period: number): HistoryPeriod['calm'] => tallies.get(`${id} ${period}`) ?? none;
      periods
        .get(id)
        ?.push(
          ...starts.map((start, at) => ({ ...start, calm: tallyIn(2 * at), incident: tallyIn(2 * at + 1) })),
        );
    }
  };

  const weekAgo = floorTo(now - USUAL_MS, DAY);
  const hours = [2, 6, 24, 48].map((ago) => floorTo(now - ago * HOUR, HOUR));
  await extend(
    seriesIds,
    [...hours, floorTo(now - LASTING_MS.faster, DAY), floorTo(now - 5 * DAY, DAY), weekAgo],
    floorTo(now, DAY) + DAY,
  );
  const scarce = seriesIds.filter(
    (id) =>
      (periods.get(id) ?? []).reduce((samples, { calm }) => samples + samplesIn(calm), 0) < ENOUGH_SAMPLES,
  );
  const days = Array.from({ length: (MAX_HISTORY_MS - USUAL_MS) / DAY }, (_, at) => weekAgo - (at + 1) * DAY);
  await extend(scarce, days, weekAgo);
  return { periods, inIncident: incidents.isOn };
}
