/** Disconnects and losses that say nothing about a server's health, or that are one event seen many times. */
import { and, eq, gte, inArray, or, sql } from 'drizzle-orm';
import { groupBy } from '../model/group-by';
import { DAY, floorTo, SECOND } from '../model/time';
import { USUAL_DEADLINES } from '../store/calls/resolve';
import { isAmong } from '../store/db/bulk';
import type { Db } from '../store/db/database';
import { jobs } from '../store/db/job-schema';
import { instances, spans, spanTraits } from '../store/db/schema';
import { isTended } from '../store/jobs/store-jobs';

const TOGETHER_MS = SECOND;
// From the signal to the exit, an orchestrator allows 30 s by default.
const SHUTDOWN_MS = 30 * SECOND;

/** Calls or jobs of one series that were cut off at about one moment. */
export interface Cut {
  serverId: number;
  seriesId: number;
  isJob: boolean;
  lost: boolean;
  at: number;
  count: number;
  instance: string | null;
  /** A wait that was left, or a stdio host that quit. */
  harmless: boolean;
  /** When its instance was told to stop, or did so cleanly. */
  stoppedAt: number | null;
}

/** What to take off the counts: all of a cut, or all but the one that stands for its event. */
export function discountsOf(cuts: readonly Cut[]): Cut[] {
  const byInstance = groupBy(
    cuts.toSorted((a, b) => a.at - b.at),
    (cut) => `${cut.serverId} ${cut.isJob} ${cut.instance}`,
  );
  return [...byInstance.values()].flatMap((own) => {
    let countedAt = -Infinity;
    let died = false;
    return own.map((cut) => {
      if (cut.harmless || (cut.stoppedAt !== null && cut.at >= cut.stoppedAt - SHUTDOWN_MS)) return cut;
      // A process dies once, whenever each of its calls was last seen.
      if (cut.at - countedAt <= TOGETHER_MS || (cut.lost && died)) return cut;
      countedAt = cut.at;
      died ||= cut.lost && cut.instance !== null;
      return { ...cut, count: cut.count - 1 };
    });
  });
}

const stoppedAt = sql<
  number | null
>`min(date_part('epoch', ${instances.sentAt}) * 1000) filter (where ${instances.phase} in ('stopping', 'stopped'))`;
const count = sql<number>`count(*)::int`;

export async function readCuts(db: Db, serverIds: readonly number[], from: number): Promise<Cut[]> {
  const deadlines = sql.raw(`array[${USUAL_DEADLINES.join()}]`);
  const isInferredTimeout = sql`(${spans.atDeadline} or ${spans.unexplained} and exists (
    select from unnest(${deadlines}) as deadline where ${spans.durationMs} between deadline - 500 and deadline + 100))`;
  // Counted before the joins, or Citus would send their tables to every worker.
  const cuts = db
    .select({
      serverId: spans.serverId,
      seriesId: spans.seriesId,
      outcome: spans.outcome,
      at: sql<number>`floor(date_part('epoch', ${spans.endedAt}) * 10) * 100`.as('cut_at'),
      traitsId: spans.traitsId,
      wait: spans.wait,
      count: count.as('cut_count'),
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
        sql`not (${isInferredTimeout})`,
      ),
    )
    .groupBy(sql`1, 2, 3, 4, 5, 6`)
    .as('cuts');
  const calls = db
    .select({
      serverId: sql<number>`${cuts.serverId}`,
      seriesId: sql<number>`${cuts.seriesId}`,
      lost: sql<boolean>`${cuts.outcome} = 'lost'`,
      at: cuts.at,
      instance: spanTraits.instance,
      harmless: sql<boolean>`${cuts.wait} or (${cuts.outcome} = 'disconnected' and ${spanTraits.transport} is not distinct from 'stdio')`,
      count: sql<number>`sum(${cuts.count})::int`,
      stoppedAt,
    })
    .from(cuts)
    .leftJoin(spanTraits, eq(spanTraits.id, cuts.traitsId))
    .leftJoin(
      instances,
      and(eq(instances.serverId, cuts.serverId), eq(instances.instance, spanTraits.instance)),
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
          and(sql`${jobs.outcome} is null and not ${isTended}`, gte(jobs.lostAt, from)),
        ),
      ),
    )
    .groupBy(sql`1, 2, 3, 4`);
  return [
    ...(await calls).map((cut) => ({ ...cut, isJob: false })),
    ...(await lostJobs).map((cut) => ({ ...cut, isJob: true, lost: true, harmless: false })),
  ];
}
