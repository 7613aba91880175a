import { and, eq, inArray, sql } from 'drizzle-orm';
import type { ServerName } from '../model/names';
import { iso, SECOND } from '../model/time';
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
  const { instance, version, transport, sentAt } = beat;
  return beat.calls
    .filter((call) => call.outcome === null)
    .map(
      ({
        traceId,
        spanId,
        parentId,
        elapsedMs,
        tool,
        client,
        limitMs,
        wait,
        proxy,
        progress,
        total,
        message,
      }) => ({
        type: 'request',
        origin: { ...server, version, synthetic: false, byCaller: false, at: sentAt },
        subject: { kind: 'tool', name: tool, registered: false },
        span: {
          ...newSpanRow(
            { traceId, spanId, parentId, endedAt: sentAt, durationMs: elapsedMs },
            'lost',
            'lost',
          ),
          wait,
          limitMs,
          instance,
          version,
          transport,
          client,
          layer: proxy ? 'proxy' : 'shim',
          toolCall: true,
          details: withoutNulls({ progress, total, message }),
        },
      }),
    );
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
      const items = beat.ephemeral ? [] : lostCalls(server, beat);
      if (
        items.length > 0 &&
        (await this.ingest.submit({ items, sources: [], rejections: [] })).state !== 'committed'
      ) {
        return;
      }
      const { serverId, instance, sequence } = beat;
      await this.db
        .update(instances)
        .set({
          phase: beat.ephemeral || beat.phase === 'stopping' ? 'stopped' : 'silent',
          calls: [],
          jobs: [],
        })
        .where(
          and(
            eq(instances.serverId, serverId),
            eq(instances.instance, instance),
            eq(instances.sequence, sequence),
          ),
        );
    }
    const items = await findLostJobs(this.db, this.#listeningSince, now);
    if (items.length > 0) await this.ingest.submit({ items, sources: [], rejections: [] });
  }
}
