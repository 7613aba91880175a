import { storeSpans } from '../calls/store-spans';
import { allOf } from '../db/bulk';
import type { Db } from '../db/database';
import { lock } from '../db/locks';
import { storageDay } from '../db/retention';
import { circuitChanges, type InstanceRow, type SpanRow } from '../db/schema';
import { formatCount } from '../format';
import type { JobSighting } from '../jobs/fold';
import { storeJobs } from '../jobs/store-jobs';
import { LIMITS } from '../limits';
import { storeHeartbeats } from '../live/store-heartbeats';
import { applyChanges } from '../rollups/apply';
import type { Catalog } from './catalog';
import { addCounts } from './counts';
import { noteJobSettings, noteLimits, noteServers } from './declarations';
import type { Batch, Origin, Signal } from './signal';

const FLEET_FULL = `the fleet has reached its limit of ${formatCount(LIMITS.servers)} servers`;

const isLoss = (signal: Signal): boolean =>
  signal.type === 'job'
    ? signal.job.line.event === 'lost'
    : signal.type === 'request' && signal.span.role === 'lost';

class Rows {
  readonly spans: SpanRow[] = [];
  readonly declaring: SpanRow[] = [];
  readonly beats: InstanceRow[] = [];
  readonly changes: (typeof circuitChanges.$inferSelect)[] = [];
  readonly jobs: JobSighting[] = [];
  accepted = 0;
  readonly origins: [serverId: number, origin: Origin][] = [];

  constructor(
    private readonly catalog: Catalog,
    private readonly now: number,
  ) {}

  /** Returns whether there was room for the signal's server. */
  add(signal: Signal): boolean {
    if (signal.type === 'partner') {
      this.accepted++;
      this.spans.push({
        ...signal.span,
        day: storageDay(signal.span.endedAt, this.now),
        serverId: null,
        seriesId: null,
      });
      return true;
    }
    const serverId = this.catalog.serverId(signal.origin);
    if (!serverId) return false;
    this.origins.push([serverId, signal.origin]);
    // A loss is Tailwatch's own finding, and no span that arrived.
    if (!isLoss(signal)) this.accepted++;
    if ('job' in signal && signal.job) {
      const seriesId = this.catalog.seriesId(serverId, { kind: 'job', name: signal.job.name }) ?? 0;
      this.jobs.push({ ...signal.job, serverId, seriesId });
    }
    if (signal.type === 'heartbeat') this.beats.push({ ...signal.beat, serverId });
    else if (signal.type === 'circuit') this.changes.push({ ...signal.change, serverId });
    else if (signal.type === 'request') {
      const seriesId = this.catalog.seriesId(serverId, signal.subject) ?? null;
      const row = { ...signal.span, day: storageDay(signal.span.endedAt, this.now), serverId, seriesId };
      this.spans.push(row);
      if (signal.subject.declares) this.declaring.push(row);
    }
    return true;
  }
}

/** Commits batches in one transaction, and returns each one's rejections. */
export async function storeBatches(
  db: Db,
  catalog: Catalog,
  batches: readonly Batch[],
  now: number,
): Promise<string[][]> {
  await catalog.admit(
    db,
    batches.flatMap((batch) => batch.signals),
  );
  const rows = new Rows(catalog, now);
  const rejections = batches.map((batch) => [
    ...batch.rejections,
    ...batch.signals.flatMap((signal) => (rows.add(signal) ? [] : FLEET_FULL)),
  ]);

  await db.transaction(async (tx) => {
    const changes = await storeSpans(tx, rows.spans);
    // Everything below belongs to a server.
    await lock(tx, 'server', [
      ...rows.origins.map(([id]) => id),
      ...changes.map(({ call }) => call.serverId),
    ]);
    await applyChanges(tx, [...changes, ...(await storeJobs(tx, rows.jobs, now))], now);
    await noteJobSettings(tx, rows.jobs);
    await noteServers(tx, rows.origins);
    await noteLimits(tx, rows.declaring);
    await storeHeartbeats(tx, rows.beats);
    if (rows.changes.length > 0) {
      await tx.insert(circuitChanges).select(allOf(circuitChanges, rows.changes)).onConflictDoNothing();
    }
    const reasons = rejections.flat();
    const counts = {
      accepted: rows.accepted,
      ignored: batches.reduce((sum, batch) => sum + batch.ignored, 0),
      rejected: reasons.length,
      lastRejection: reasons.at(-1) ?? null,
    };
    await addCounts(tx, counts, now);
  });
  return rejections;
}
