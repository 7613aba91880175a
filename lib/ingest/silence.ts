import { and, eq, inArray, sql } from 'drizzle-orm';
import { pick } from '../model/collections';
import type { ServerName } from '../model/names';
import { iso, SECOND } from '../model/time';
import { hasKeyIn } from '../store/db/bulk';
import type { Db } from '../store/db/database';
import { type InstanceRow, instances, servers } from '../store/db/schema';
import { SILENCE_LIMIT } from '../store/servers/instances';
import type { IngestItem } from './item';
import { findLostJobs } from './lost-jobs';
import type { Ingest } from './queue';
import { newSpanRow } from './span-row';
import { withoutNulls } from './values';

// A longer gap between checks means that Tailwatch was asleep, stalled or without its database.
const MAX_GAP_MS = 5 * SECOND;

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
        ...pick(beat, 'instance', 'version', 'transport'),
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
    const overdue = await this.db
      .select({ beat: instances, server: { name: servers.name, environment: servers.environment } })
      .from(instances)
      .innerJoin(servers, eq(servers.id, instances.serverId))
      .where(
        and(
          inArray(instances.phase, ['running', 'stopping']),
          sql`${heardAt} + ${SILENCE_LIMIT} < ${iso(now)}::timestamptz`,
        ),
      );
    this.#lastCheck = now;

    for (const { beat, server } of overdue) {
      // A serverless function may be only frozen, and finish its calls when it wakes.
      if (!beat.ephemeral && !(await this.#submit(lostCalls(server, beat)))) return;
      const phase = beat.ephemeral || beat.phase === 'stopping' ? 'stopped' : 'silent';
      await this.db
        .update(instances)
        .set({ phase, calls: [], jobs: [] })
        .where(hasKeyIn(instances, ['serverId', 'instance', 'sequence'], [beat]));
    }
    await this.#submit(await findLostJobs(this.db, this.#listeningSince, now));
  }

  /** Returns whether the items were stored. */
  async #submit(items: IngestItem[]): Promise<boolean> {
    if (items.length === 0) return true;
    return (await this.ingest.submit({ items, sources: [], rejections: [] })).state === 'committed';
  }
}
