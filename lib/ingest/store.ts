import { sql } from 'drizzle-orm';
import { formatCount } from '../model/format';
import { LIMITS } from '../model/limits';
import { markDeadlines, noteCallers } from '../store/callers/store-callers';
import { storeSpans } from '../store/calls/store-spans';
import { storeTraits } from '../store/calls/traits';
import { addNew } from '../store/db/bulk';
import { type Db, together } from '../store/db/database';
import { lock } from '../store/db/locks';
import { storageDay } from '../store/db/retention';
import { circuitChanges, type InstanceRow, type SpanRow } from '../store/db/schema';
import { type LimitChangeRow, limitChanges } from '../store/db/tuning-schema';
import { noteVersions } from '../store/deploys/store-versions';
import type { JobSighting } from '../store/jobs/fold';
import { storeJobs } from '../store/jobs/store-jobs';
import { countReceived, storeHeartbeats } from '../store/live/store-heartbeats';
import { applyChanges } from '../store/rollups/apply';
import { addToTotals } from '../store/rollups/totals';
import { type Catalog, STALE } from './catalog';
import { type Declaration, noteJobSettings, noteLimits, noteServers } from './declarations';
import type { Batch, Origin, Signal } from './signal';
import type { SourceBook } from './sources';

const FLEET_FULL = `the fleet has reached its limit of ${formatCount(LIMITS.servers)} servers`;

// Every statement here looks rows up by key. A day's partition starts empty, so its statistics would have it scanned instead.
const BY_INDEX = sql`select set_config(name, 'off', true)
  from unnest(array['enable_seqscan', 'enable_hashjoin', 'enable_mergejoin']) as name`;

class Rows {
  readonly spans: SpanRow[] = [];
  readonly declaring: Declaration[] = [];
  readonly limits: LimitChangeRow[] = [];
  readonly beats: InstanceRow[] = [];
  readonly changes: (typeof circuitChanges.$inferSelect)[] = [];
  readonly jobs: JobSighting[] = [];
  readonly origins: [serverId: number, origin: Origin, reports: boolean][] = [];

  constructor(
    private readonly catalog: Catalog,
    private readonly now: number,
  ) {}

  /** Returns whether there was room for the signal's server. */
  add(signal: Signal): boolean {
    if (signal.type === 'follow_up') {
      this.#addSpan(signal.span, null, null);
      return true;
    }
    const serverId = this.catalog.serverId(signal.origin);
    if (!serverId) return false;
    this.origins.push([serverId, signal.origin, signal.type !== 'request' && !signal.origin.byCaller]);
    if ('job' in signal && signal.job) {
      const seriesId = this.catalog.seriesId(serverId, { kind: 'job', name: signal.job.name }) ?? 0;
      this.jobs.push({ ...signal.job, serverId, seriesId });
    }
    if (signal.type === 'heartbeat')
      this.beats.push({
        ...signal.beat,
        serverId,
        callsReceived: signal.beat.callsReported,
        firstAt: signal.beat.sentAt,
      });
    else if (signal.type === 'circuit') this.changes.push({ ...signal.change, serverId });
    else if (signal.type === 'limit') this.limits.push({ ...signal.change, serverId });
    else if (signal.type === 'request') {
      const { span, subject } = signal;
      this.#addSpan(span, serverId, this.catalog.seriesId(serverId, subject) ?? null);
      if (subject.declared) this.declaring.push([span, subject.declared]);
    }
    return true;
  }

  #addSpan(row: SpanRow, serverId: number | null, seriesId: number | null): void {
    row.day = storageDay(row.endedAt, this.now);
    row.serverId = serverId;
    row.seriesId = seriesId;
    this.spans.push(row);
  }
}

/** What one process remembers between transactions. */
export interface Books {
  catalog: Catalog;
  sources: SourceBook;
}

/** Commits batches in one transaction, and returns each one's rejections. */
export async function storeBatches(
  db: Db,
  books: Books,
  batches: readonly Batch[],
  now: number,
): Promise<string[][]> {
  const { catalog } = books;
  await catalog.admit(
    db,
    batches.flatMap((batch) => batch.signals),
  );
  const rows = new Rows(catalog, now);
  const sources = new Map(batches.flatMap((batch) => batch.sources.map((source) => [source, { ...source }])));
  const rejections = batches.map((batch) => [
    ...batch.rejections,
    ...batch.signals.flatMap((signal) => {
      const fits = rows.add(signal);
      const source = signal.source && sources.get(signal.source);
      if (source && fits) source.accepted++;
      else if (source) Object.assign(source, { rejected: source.rejected + 1, lastRejection: FLEET_FULL });
      return fits ? [] : FLEET_FULL;
    }),
  ]);

  try {
    await db.transaction(async (tx) => {
      await tx.execute(BY_INDEX);
      await markDeadlines(tx, rows.spans);
      const { fresh, changes, traits } = await storeSpans(tx, rows.spans);
      // Everything below belongs to a server.
      await lock(
        tx,
        'server',
        rows.origins.map(([id]) => id).concat(changes.map(({ call }) => call.serverId)),
      );
      const jobChanges = await storeJobs(tx, rows.jobs, now);
      await together(
        catalog.insistCurrent(tx),
        applyChanges(tx, changes.concat(jobChanges), now),
        noteJobSettings(tx, rows.jobs),
        noteServers(tx, rows.origins),
        noteVersions(tx, rows.origins),
        addToTotals(tx, changes),
        noteCallers(tx, changes),
        noteLimits(tx, rows.declaring),
        storeHeartbeats(tx, rows.beats).then(() => countReceived(tx, fresh)),
        addNew(tx, circuitChanges, rows.changes),
        addNew(tx, limitChanges, rows.limits),
        storeTraits(tx, traits),
        books.sources.add(tx, [...sources.values()]),
      );
    });
  } catch (error) {
    if (error === STALE) return storeBatches(db, books, batches, now);
    throw error;
  }
  return rejections;
}
