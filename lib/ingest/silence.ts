import { eq, type SQL, sql } from 'drizzle-orm';
import { chunksOf, keysWith, pick } from '../model/collections';
import { PLACE_KEYS } from '../model/place';
import type { ServerName } from '../model/names';
import { iso, SECOND } from '../model/time';
import { MERGE, updateRows } from '../store/db/bulk';
import { byIndex } from '../store/db/by-index';
import type { Db } from '../store/db/database';
import { lock } from '../store/db/locks';
import { servers } from '../store/db/schema';
import { type InstanceRow, instances, IS_UP } from '../store/db/instance-schema';
import { SILENCE_LIMIT } from '../store/servers/instances';
import type { IngestItem } from './item';
import { findLostJobs } from './lost-jobs';
import type { Ingest } from './queue';
import { newSpanRow } from './span-row';
import { withoutNulls } from './values';

// A longer gap between checks means that Tailwatch was asleep, stalled or without its database.
const MAX_GAP_MS = 5 * SECOND;
// Thousands of instances can die at once. Each check marks only so many, and the next goes on.
const [MARKED_AT_ONCE, MAX_STEPS] = [250, 10];
const LOST_AT_ONCE = 2_000;

/** A lost call ends when it was last known to be running. */
function lostCalls(server: ServerName, beat: InstanceRow): IngestItem[] {
  const { version, sentAt } = beat;
  const origin = { ...server, version, synthetic: false, byCaller: false, at: sentAt };
  return beat.calls
    .filter((call) => call.outcome === null)
    .map((call) => ({
      type: 'request',
      origin,
      subject: { kind: 'tool', name: call.tool, registered: false },
      span: {
        ...newSpanRow({ ...call, endedAt: sentAt, durationMs: call.elapsedMs }, 'lost', 'lost'),
        ...pick(call, 'wait', 'limitMs', 'client'),
        ...pick(beat, 'instance', 'version', 'transport', ...PLACE_KEYS),
        layer: call.proxy ? 'proxy' : 'shim',
        toolCall: true,
        details: withoutNulls(pick(call, 'progress', 'total', 'message', 'callerWaitMs', 'frozenMs')),
      },
    }));
}

/** Notices instances that have stopped reporting. Time in which Tailwatch could not have heard them does not count. */
export class SilenceWatch {
  #listeningSince = -Infinity;
  #lastCheck = -Infinity;

  constructor(
    private readonly db: Db,
    private readonly ingest: Ingest,
  ) {}

  async check(now: number): Promise<void> {
    // Heartbeats may have been turned away, or may still be waiting.
    const heardAllSince =
      now - this.#lastCheck > MAX_GAP_MS || this.ingest.isBehind ? now : this.ingest.refusedAt;
    this.#listeningSince = Math.max(this.#listeningSince, heardAllSince);
    const heardAt = sql`greatest(${instances.arrivedAt}, ${iso(this.#listeningSince)}::timestamptz)`;
    const isOverdue = sql`${IS_UP} and phase <> 'silent' and ${heardAt} + ${SILENCE_LIMIT} < ${iso(now)}::timestamptz`;
    for (let steps = 0; steps < MAX_STEPS && (await this.#markSome(isOverdue)); steps++);
    this.#lastCheck = now;
    await this.#submit(await findLostJobs(this.db, this.#listeningSince, now));
  }

  /** Marks some of the overdue instances, and returns whether there may be more. */
  async #markSome(isOverdue: SQL): Promise<boolean> {
    const overdue = await this.db
      .select({ beat: instances, server: { name: servers.name, environment: servers.environment } })
      .from(instances)
      .innerJoin(servers, eq(servers.id, instances.serverId))
      .where(isOverdue)
      .limit(MARKED_AT_ONCE);
    if (overdue.length === 0) return false;
    // A serverless function may be only frozen, and finish its calls when it wakes.
    const lost = overdue.flatMap(({ beat, server }) => (beat.ephemeral ? [] : lostCalls(server, beat)));
    for (const some of chunksOf(lost, LOST_AT_ONCE)) if (!(await this.#submit(some))) return false;
    const marked = overdue.map(({ beat }) => ({
      ...beat,
      phase: beat.ephemeral || beat.phase === 'stopping' ? 'stopped' : 'silent',
      calls: [],
      jobs: [],
      callsUnlisted: 0,
    }));
    await byIndex(this.db, async (tx) => {
      await lock(
        tx,
        'server',
        marked.map(({ serverId }) => serverId),
      );
      const merges = keysWith(MERGE.replace, 'phase', 'calls', 'jobs', 'callsUnlisted');
      await updateRows(tx, instances, marked, ['serverId', 'instance', 'sequence'], merges);
    });
    return overdue.length === MARKED_AT_ONCE;
  }

  /** Returns whether the items were stored. */
  async #submit(items: IngestItem[]): Promise<boolean> {
    if (items.length === 0) return true;
    return (await this.ingest.submit({ items, sources: [], rejections: [] })).state === 'committed';
  }
}
