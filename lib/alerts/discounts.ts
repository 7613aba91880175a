/** Disconnects and losses that say nothing about a server's health, or that are one event seen many times. */
import { and, eq, gte, inArray, or, sql } from 'drizzle-orm';
import { groupBy } from '../model/collections';
import { DAY, floorTo, SECOND } from '../model/time';
import { IS_INFERRED_TIMEOUT } from '../store/calls/resolve';
import { isAmong } from '../store/db/bulk';
import { byIndex } from '../store/db/by-index';
import { epochMs } from '../store/db/conditions';
import type { Db } from '../store/db/database';
import { jobs } from '../store/db/job-schema';
import { instances } from '../store/db/instance-schema';
import { spans, spanTraits } from '../store/db/span-schema';
import { isActiveJob } from '../store/jobs/store-jobs';

const TOGETHER_MS = SECOND;
// From the signal to the exit, an orchestrator allows 30 s by default.
const SHUTDOWN_MS = 30 * SECOND;

/** Calls or jobs of one series that were disconnected or lost at about one moment. */
export interface Interruption {
  serverId: number;
  seriesId: number;
  isJob: boolean;
  lost: boolean;
  at: number;
  count: number;
  instance: string | null;
  /** The caller stopped waiting for a job, or a stdio host quit. */
  harmless: boolean;
  /** When its instance was told to stop, or did so cleanly. */
  stoppedAt: number | null;
}

/** The calls to take off the counts. Harmless ones all go, and of any other event one call stays. */
export function discountsOf(all: readonly Interruption[]): Interruption[] {
  const byInstance = groupBy(
    all.toSorted((a, b) => a.at - b.at),
    (one) => `${one.serverId} ${one.isJob} ${one.instance}`,
  );
  return [...byInstance.values()].flatMap((own) => {
    let countedAt = -Infinity;
    let died = false;
    return own.map((one) => {
      if (one.harmless || (one.stoppedAt !== null && one.at >= one.stoppedAt - SHUTDOWN_MS)) return one;
      // One process's lost calls are one event, even if they were last seen at different times.
      if (one.at - countedAt <= TOGETHER_MS || (one.lost && died)) return one;
      countedAt = one.at;
      died ||= one.lost && one.instance !== null;
      return { ...one, count: one.count - 1 };
    });
  });
}

const isStopping = sql`${instances.phase} in ('stopping', 'stopped')`;
const stoppedAt = sql<number | null>`min(${epochMs(instances.sentAt)}) filter (where ${isStopping})`;
const count = sql<number>`count(*)::int`;

export const readInterruptions = (
  db: Db,
  serverIds: readonly number[],
  from: number,
): Promise<Interruption[]> => byIndex(db, (tx) => selectInterruptions(tx, serverIds, from));

async function selectInterruptions(
  db: Db,
  serverIds: readonly number[],
  from: number,
): Promise<Interruption[]> {
  // The spans are counted before the joins, or Citus would send their tables to every worker.
  const counted = db
    .select({
      serverId: spans.serverId,
      seriesId: spans.seriesId,
      outcome: spans.outcome,
      at: sql<number>`floor(date_part('epoch', ${spans.endedAt}) * 10) * 100`.as('ended_at_ms'),
      traitsId: spans.traitsId,
      wait: spans.wait,
      count: count.as('span_count'),
    })
    .from(spans)
    .where(
      and(
        sql`${spans.outcome} in ('disconnected', 'lost')`,
        isAmong(spans.serverId, serverIds),
        gte(spans.endedAt, from),
        gte(spans.day, floorTo(from, DAY)),
        inArray(spans.role, ['server', 'lost']),
        eq(spans.toolCall, true),
        sql`not ${IS_INFERRED_TIMEOUT}`,
      ),
    )
    .groupBy(sql`1, 2, 3, 4, 5, 6`)
    .as('counted');
  const calls = db
    .select({
      serverId: sql<number>`${counted.serverId}`,
      seriesId: sql<number>`${counted.seriesId}`,
      lost: sql<boolean>`${counted.outcome} = 'lost'`,
      at: counted.at,
      instance: spanTraits.instance,
      harmless: sql<boolean>`${counted.wait} or (${counted.outcome} = 'disconnected' and ${spanTraits.transport} is not distinct from 'stdio')`,
      count: sql<number>`sum(${counted.count})::int`,
      stoppedAt,
    })
    .from(counted)
    .leftJoin(spanTraits, eq(spanTraits.id, counted.traitsId))
    .leftJoin(
      instances,
      and(eq(instances.serverId, counted.serverId), eq(instances.instance, spanTraits.instance)),
    )
    .groupBy(sql`1, 2, 3, 4, 5, 6`);
  const lostJobs = db
    .select({
      serverId: jobs.serverId,
      seriesId: jobs.seriesId,
      at: sql<number>`floor(date_part('epoch', coalesce(${jobs.endedAt}, ${jobs.lostAt})) * 10) * 100`,
      instance: jobs.instance,
      count,
      stoppedAt,
    })
    .from(jobs)
    .leftJoin(instances, and(eq(instances.serverId, jobs.serverId), eq(instances.instance, jobs.instance)))
    .where(
      and(
        isAmong(jobs.serverId, serverIds),
        or(
          and(eq(jobs.outcome, 'lost'), gte(jobs.endedAt, from)),
          and(sql`${jobs.outcome} is null and not ${isActiveJob}`, gte(jobs.lostAt, from)),
        ),
      ),
    )
    .groupBy(sql`1, 2, 3, 4`);
  return [
    ...(await calls).map((one) => ({ ...one, isJob: false })),
    ...(await lostJobs).map((one) => ({ ...one, isJob: true, lost: true, harmless: false })),
  ];
}
