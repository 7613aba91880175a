import { OUTCOMES } from '../../../protocol/conventions';
import { getOrAdd, groupBy, idsOf } from '../../model/collections';
import { ALL_TOOLS } from '../../model/tally';
import { floorTo, HOUR } from '../../model/time';
import type { Db } from '../db/database';
import { readCallsKeptMs } from '../db/retention';
import { pendingMerges, servers } from '../db/schema';
import { inBatches } from '../db/steps';
import { readChanges, type ServerRevision } from '../rollups/changes';
import { HOURS, stepsIn } from '../rollups/grains';
import { readRollups, type SeriesRollups } from '../rollups/read';
import { listSummaries, NARROW_MS, SETTLED_MS, type SummaryKey, writeSummary } from './summaries';

/** Fewer calls than this are read as quickly as their summary. */
const WORTH_A_SUMMARY = 2_000;
const CALLS = { sums: { calls: OUTCOMES }, histograms: [] };

interface Progress extends ServerRevision {
  /** The first hour that may lack a summary. */
  from: number;
}

function callsByHour(series: readonly SeriesRollups<{ at: number; calls: number }>[]): Map<number, number> {
  const hours = new Map<number, number>();
  for (const { seriesId, rollups } of series)
    if (seriesId !== ALL_TOOLS)
      for (const { at, calls } of rollups) hours.set(at, (hours.get(at) ?? 0) + calls);
  return hours;
}

/** Writes the summaries that are missing, for old data too. Any number of processes may run one. */
export class Summariser {
  readonly #progress = new Map<number, Progress>();

  constructor(
    private readonly db: Db,
    private readonly minCalls = WORTH_A_SUMMARY,
  ) {}

  async catchUp(now: number): Promise<void> {
    const { db } = this;
    // A merge would delete them again with each of its steps.
    const merging = new Set((await db.select().from(pendingMerges)).map(({ toId }) => toId));
    const all = idsOf(await db.select({ id: servers.id }).from(servers))
      .filter((id) => !merging.has(id))
      .map((serverId) => getOrAdd(this.#progress, serverId, () => ({ serverId, revision: 0, from: 0 })));
    for (const { serverId, revision, since } of await readChanges(db, all)) {
      const own = this.#progress.get(serverId)!;
      Object.assign(own, { revision, from: Math.min(own.from, floorTo(since, HOUR)) });
    }

    const oldest = floorTo(now - (await readCallsKeptMs(db)), HOUR);
    const due = all.filter(({ from }) => from <= now);
    for (const [from, alike] of groupBy(due, (one) => Math.max(one.from, oldest))) {
      const hoursOf = new Map<number, Map<number, number>>();
      await inBatches(alike, async (batch) => {
        const serverIds = batch.map(({ serverId }) => serverId);
        const rows = await readRollups(db, { serverIds, grain: HOURS, range: { from, to: now + 1 } }, CALLS);
        for (const [id, own] of groupBy(rows, ({ serverId }) => serverId)) hoursOf.set(id, callsByHour(own));
      });
      for (const own of alike) {
        const hours = hoursOf.get(own.serverId) ?? new Map<number, number>();
        await this.#writeMissing(own.serverId, hours, now);
        own.from = Math.min(...[...hours.keys()].filter((hour) => hour + HOUR > now - SETTLED_MS));
      }
    }
  }

  async #writeMissing(serverId: number, hours: ReadonlyMap<number, number>, now: number): Promise<void> {
    // The newest hours are the likeliest to be asked for, and an hour's summary is made from its narrow ones.
    const wanted = [...hours]
      .toSorted(([a], [b]) => b - a)
      .flatMap(([hour, calls]): SummaryKey[] => {
        const narrow = stepsIn({ from: hour, to: Math.min(hour + HOUR, now + 1) }, NARROW_MS);
        return [
          ...(calls >= this.minCalls * narrow.length ? narrow : []).map((bucket) => ({
            serverId,
            bucket,
            widthMs: NARROW_MS,
          })),
          ...(calls >= this.minCalls ? [{ serverId, bucket: hour, widthMs: HOUR }] : []),
        ];
      })
      .filter(({ bucket, widthMs }) => bucket + widthMs <= now - SETTLED_MS);
    if (wanted.length === 0) return;
    const nameOf = ({ bucket, widthMs }: SummaryKey): string => `${bucket} ${widthMs}`;
    const written = await listSummaries(this.db, serverId, { from: Math.min(...hours.keys()), to: now });
    const names = new Set(written.map(nameOf));
    for (const key of wanted) if (!names.has(nameOf(key))) await writeSummary(this.db, key);
  }
}
