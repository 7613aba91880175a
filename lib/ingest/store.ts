import { FLEET_FULL } from '../model/limits';
import { isContentMethod } from '../model/methods';
import type { ClientNames } from '../store/callers/client-names';
import { markDeadlines, storeCallers } from '../store/callers/store-callers';
import { storeSpans } from '../store/calls/store-spans';
import { dropOutdatedSummaries } from '../store/calls/summaries';
import { storeTraits } from '../store/calls/traits';
import { insertMissing } from '../store/db/bulk';
import { BY_INDEX } from '../store/db/by-index';
import { awaitAll, type Db } from '../store/db/database';
import { lock } from '../store/db/locks';
import { storageDay } from '../store/db/retention';
import { circuitChanges, type InstanceRow } from '../store/db/instance-schema';
import type { SpanRow } from '../store/db/span-schema';
import { type LimitChangeRow, limitChanges } from '../store/db/tuning-schema';
import { storeVersions } from '../store/deploys/store-versions';
import { storeSightings } from '../store/errors/store-sightings';
import type { JobUpdate } from '../store/jobs/fold';
import { storeJobs } from '../store/jobs/store-jobs';
import {
  countProbeCalls,
  countReceived,
  type ProbeCall,
  storeHeartbeats,
} from '../store/live/store-heartbeats';
import { noteObeyed } from '../store/overrides/obedience';
import { applyChanges } from '../store/rollups/apply';
import { addToTotals } from '../store/rollups/totals';
import { type LimitSighting, storeDeclaredLimits } from '../store/tuning/declared-limits';
import { type Catalog, STALE } from './catalog';
import {
  type Declaration,
  limitsOfJobs,
  type ServerOrigin,
  updateJobSettings,
  updateLimits,
  updateServers,
} from './declarations';
import type { Batch, IngestItem } from './item';
import { findRedundant, REDUNDANT } from './redundant';
import type { SourceCounter } from './sources';

class Rows {
  readonly spans: SpanRow[] = [];
  readonly declaring: Declaration[] = [];
  readonly sightings: LimitSighting[] = [];
  readonly limits: LimitChangeRow[] = [];
  readonly beats: InstanceRow[] = [];
  readonly changes: (typeof circuitChanges.$inferSelect)[] = [];
  readonly jobs: JobUpdate[] = [];
  readonly probeCalls: ProbeCall[] = [];
  readonly origins: ServerOrigin[] = [];

  constructor(
    private readonly catalog: Catalog,
    private readonly now: number,
    private readonly callsKeptMs: number,
  ) {}

  /** Returns whether there was room for the item's server. */
  add(item: IngestItem): boolean {
    if (item.type === 'follow_up') {
      this.#addSpan(item.span, null, null);
      return true;
    }
    const serverId = this.catalog.serverId(item.origin);
    if (item.type === 'probe') {
      if (serverId) this.probeCalls.push({ serverId, instance: item.instance, endedAt: item.origin.at });
      return true;
    }
    if (!serverId) return false;
    const reports = item.type !== 'request' && !item.origin.byCaller;
    const isCall = item.type === 'request' && (item.span.toolCall || isContentMethod(item.subject));
    this.origins.push([serverId, item.origin, reports, isCall]);
    if ('job' in item && item.job) {
      const seriesId = this.catalog.seriesId(serverId, { kind: 'job', name: item.job.name }) ?? 0;
      this.jobs.push({ ...item.job, serverId, seriesId });
    }
    if (item.type === 'heartbeat')
      this.beats.push({
        ...item.beat,
        serverId,
        callsReceived: item.beat.callsReported,
        firstAt: item.beat.sentAt,
        probeCalls: 0,
      });
    else if (item.type === 'circuit') this.changes.push({ ...item.change, serverId });
    else if (item.type === 'limit') this.limits.push({ ...item.change, serverId });
    else if (item.type === 'request') {
      const { span, subject } = item;
      this.#addSpan(span, serverId, this.catalog.seriesId(serverId, subject) ?? null);
      if (item.duplicate) this.#addSpan(item.duplicate, null, null);
      if (subject.declared) this.declaring.push([span, subject.declared]);
      const { seriesId, limitMs, instance, endedAt: at } = span;
      if (item.guarding && seriesId) {
        const { guard, minMs, maxMs } = item.guarding;
        this.sightings.push({ serverId, seriesId, guard, limitMs, minMs, maxMs, instance, at });
      }
    }
    return true;
  }

  #addSpan(row: SpanRow, serverId: number | null, seriesId: number | null): void {
    row.day = storageDay(row.endedAt, this.now, this.callsKeptMs);
    row.serverId = serverId;
    row.seriesId = seriesId;
    this.spans.push(row);
  }
}

interface IngestCaches {
  catalog: Catalog;
  clients: ClientNames;
  sources: SourceCounter;
  callsKeptMs: number;
}

/** Commits batches in one transaction, and returns each one's rejections. */
export async function storeBatches(
  db: Db,
  caches: IngestCaches,
  batches: readonly Batch[],
  now: number,
): Promise<string[][]> {
  const { catalog } = caches;
  const items = batches.flatMap((batch) => batch.items);
  await catalog.register(db, items);
  const redundant = await findRedundant(db, catalog, items);
  const rows = new Rows(catalog, now, caches.callsKeptMs);
  const sources = new Map(batches.flatMap((batch) => batch.sources.map((source) => [source, { ...source }])));
  const rejections = batches.map((batch) => [
    ...batch.rejections,
    ...batch.items.flatMap((item) => {
      const source = item.source && sources.get(item.source);
      if (redundant.has(item)) {
        if (source) Object.assign(source, { ignored: source.ignored + 1, lastIgnored: REDUNDANT });
        return [];
      }
      const fits = rows.add(item);
      if (source && fits) source.accepted++;
      else if (source) Object.assign(source, { rejected: source.rejected + 1, lastRejection: FLEET_FULL });
      return fits ? [] : FLEET_FULL;
    }),
  ]);

  try {
    await db.transaction(async (tx) => {
      await tx.execute(BY_INDEX);
      await markDeadlines(tx, rows.spans);
      const { fresh, remarked, changes, traits } = await storeSpans(tx, rows.spans);
      // Every row that is written below belongs to a server, and needs its lock.
      await lock(
        tx,
        'server',
        rows.origins
          .map(([id]) => id)
          .concat(
            changes.map(({ call }) => call.serverId),
            rows.probeCalls.map(({ serverId }) => serverId),
          ),
      );
      const jobChanges = await storeJobs(tx, rows.jobs, now);
      const seriesOfClient = await caches.clients.register(tx, changes, now);
      await awaitAll(
        catalog.assertCurrent(tx),
        applyChanges(tx, changes.concat(jobChanges), now, seriesOfClient),
        dropOutdatedSummaries(tx, changes, now),
        updateJobSettings(tx, rows.jobs),
        updateServers(tx, rows.origins, now),
        storeVersions(tx, rows.origins),
        addToTotals(tx, changes),
        storeCallers(tx, changes),
        storeSightings(tx, fresh.concat(remarked)),
        updateLimits(tx, rows.declaring),
        storeDeclaredLimits(tx, rows.sightings.concat(limitsOfJobs(rows.jobs))),
        storeHeartbeats(tx, rows.beats)
          .then(() => countReceived(tx, fresh))
          .then(() => countProbeCalls(tx, rows.probeCalls)),
        noteObeyed(tx, rows.beats, now),
        insertMissing(tx, circuitChanges, rows.changes),
        insertMissing(tx, limitChanges, rows.limits),
        storeTraits(tx, traits),
        caches.sources.add(tx, [...sources.values()]),
      );
    });
  } catch (error) {
    if (error === STALE) return storeBatches(db, caches, batches, now);
    throw error;
  }
  return rejections;
}
