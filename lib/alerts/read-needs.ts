/** Reads the evidence that takes a query for each server, when a rule asks for it. */
import { and, desc, eq, isNull, sql } from 'drizzle-orm';
import type { Outcome } from '../../protocol/conventions';
import { DAY, type Range, SECOND } from '../model/time';
import { requestsIn } from '../store/calls/filter';
import { byIndex } from '../store/db/by-index';
import { epochMs } from '../store/db/conditions';
import type { Db } from '../store/db/database';
import { series } from '../store/db/schema';
import { instances } from '../store/db/instance-schema';
import { CALL_AT, spans, spanTraits } from '../store/db/span-schema';
import { deploysIn, readRuns } from '../store/deploys/runs';
import type { ServerRow } from '../store/servers/find-server';
import { isLongLived } from '../store/servers/instances';
import type { CallerSample, Evidence, Lifetime, Round, Scope } from './detect/evidence';
import type { Check } from './detect/rule';

const SAMPLE_CALLS = 2_000;
const MAX_LIFETIMES = 2_000;
// One confused client can keep a rule asking for hours.
const KEPT_MS = 5 * SECOND;

// The shim of 0.1.0 reports a resource that does not exist as an error.
const OUTCOME = sql<Outcome>`case when not ${spans.toolCall} and ${spans.details} ->> 'errorType' = '-32002'
  then 'caller_error' else ${spans.callOutcome} end`;

async function readCallers(
  db: Db,
  serverId: number,
  { kind, name, slices }: Scope,
  now: number,
): Promise<CallerSample> {
  const range = { from: slices.at(-1)?.from ?? now, to: now + 1 };
  const ofScope =
    name === null
      ? spans.toolCall
      : sql`${spans.seriesId} = (select id from ${series} where server_id = ${serverId} and kind::text = ${kind} and name = ${name})`;
  // The calls are chosen before the join, or Citus would send their table to every worker.
  const newest = db
    .select({
      at: epochMs(CALL_AT).as('call_at_ms'),
      outcome: OUTCOME.as('sample_outcome'),
      traitsId: spans.traitsId,
    })
    .from(spans)
    .where(and(eq(spans.serverId, serverId), requestsIn(range), sql`(${ofScope}) is true`))
    .orderBy(desc(CALL_AT))
    .limit(SAMPLE_CALLS)
    .as('newest');
  const groups = await byIndex(db, (tx) =>
    tx
      .select({
        at: sql<number>`floor(${newest.at} / 1000) * 1000`,
        outcome: sql<Outcome>`${newest.outcome}`,
        client: spanTraits.client,
        version: spanTraits.version,
        count: sql<number>`count(*)::int`,
      })
      .from(newest)
      .leftJoin(spanTraits, eq(spanTraits.id, newest.traitsId))
      .groupBy(sql`1, 2, 3, 4`),
  );
  return { groups, isCut: groups.reduce((sum, { count }) => sum + count, 0) === SAMPLE_CALLS };
}

async function readDeploys(db: Db, serverId: number, now: number): Promise<Evidence['deploys']> {
  const deploys = deploysIn(await readRuns(db, serverId), { from: now - DAY, to: now + 1 });
  return deploys.map(({ at, version }) => ({ at: Date.parse(at), version }));
}

/** The newest instances that had begun by `now`. One that is still running lives until then. */
export async function readLifetimes(db: Db, serverId: number, now: number): Promise<Lifetime[]> {
  const { firstAt, sentAt, phase, transport } = instances;
  const rows = await db
    .select({ firstAt, sentAt, phase, transport, isLongLived: sql<boolean>`${isLongLived}` })
    .from(instances)
    .where(
      and(
        eq(instances.serverId, serverId),
        isNull(instances.caller),
        sql`${epochMs(firstAt)} <= ${now}::float8`,
      ),
    )
    .orderBy(desc(sentAt))
    .limit(MAX_LIFETIMES);
  return rows.map((row) => ({
    from: row.firstAt,
    to: row.phase === 'running' ? Math.max(now + 1, row.sentAt) : row.sentAt,
    isLongLived: row.isLongLived,
    isStdio: row.transport === 'stdio',
    hasStopped: row.phase === 'stopped',
  }));
}

export class NeedsReader {
  readonly #kept = new Map<string, { at: number; value: unknown }>();

  constructor(private readonly db: Db) {}

  forgetOld(now: number): void {
    for (const [key, { at }] of this.#kept) if (at <= now - KEPT_MS) this.#kept.delete(key);
  }

  /** Adds to the round's evidence what its rules need. */
  async addTo(
    round: Round,
    {
      server: { id },
      checks,
      incidents,
    }: { server: ServerRow; checks: readonly Check[]; incidents: readonly Range[] },
  ): Promise<void> {
    const { db } = this;
    const { evidence, now } = round;
    const read = async <Value>(what: string, query: () => Promise<Value>): Promise<Value> => {
      const key = `${id} ${what}`;
      const kept = this.#kept.get(key);
      if (!kept || kept.at <= now - KEPT_MS) this.#kept.set(key, { at: now, value: await query() });
      return this.#kept.get(key)!.value as Value;
    };
    for (const { rule, settings } of checks) {
      const { callers = [], uptime } = (settings.enabled && rule.needs?.(round, settings)) || {};
      for (const scope of callers)
        scope.callers = await read(`${scope.kind} ${scope.name}`, () => readCallers(db, id, scope, now));
      if (callers.length > 0) evidence.deploys = await read('deploys', () => readDeploys(db, id, now));
      if (uptime)
        evidence.uptime = { lifetimes: await read('uptime', () => readLifetimes(db, id, now)), incidents };
    }
  }
}
