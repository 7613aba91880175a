/** Counts an incident's calls by each dimension. */
import { and, eq, gt, inArray, not, or, type SQL, sql } from 'drizzle-orm';
import type { z } from 'zod';
import type { Finding } from '../../alerts/detect/evidence';
import { headlineOf } from '../../alerts/state/judge';
import { badCallsOf } from '../../alerts/symptom';
import type { Share } from '../../model/g-statistic';
import { maybeNumber, object, outcome, text } from '../../model/shapes';
import { BAD_OUTCOMES } from '../../model/stats';
import type { Db } from '../../store/db/database';
import { CALL_MS, series, spans, spanTraits } from '../../store/db/schema';
import { type Dimension, DIMENSIONS, type Part } from './blame';

export const symptomSchema = object({
  outcomes: outcome.array(),
  slowMs: maybeNumber.describe('Successes count too if they took longer.'),
  method: text
    .optional()
    .describe('Set if the incident is about requests of this method, and not about tool calls.'),
}).describe('What counts as bad in this incident.');
export type Symptom = z.infer<typeof symptomSchema>;

export function symptomOf(findings: readonly Finding[]): Symptom {
  const bad = badCallsOf(findings);
  const slow = findings.flatMap(({ slowMs, scope }) => (slowMs && scope.kind !== 'job' ? slowMs : []));
  return {
    outcomes: [
      ...BAD_OUTCOMES.filter((outcome) => bad.has(outcome === 'error' ? 'errors' : 'unanswered')),
      ...(bad.has('invalid') ? (['caller_error'] as const) : []),
    ],
    method: findings.every(({ scope }) => scope.kind === 'method')
      ? headlineOf(findings).scope.name!
      : undefined,
    slowMs: slow.length > 0 && bad.has('slow') ? Math.min(...slow) : null,
  };
}

export const isBadCall = ({ outcomes, slowMs }: Symptom): SQL =>
  or(
    inArray(spans.callOutcome, outcomes),
    slowMs === null ? undefined : and(eq(spans.callOutcome, 'ok'), not(spans.wait), gt(CALL_MS, slowMs)),
  )!;

export interface Breakdown {
  all: Share;
  /** The most bad calls first. */
  parts: Record<Dimension, Part[]>;
}

/** `stuck` has the calls that have not ended, and so are in no table. */
export async function breakDown(
  db: Db,
  serverId: number,
  where: SQL,
  symptom: Symptom,
  stuck: readonly Record<Dimension, string | null>[],
): Promise<Breakdown> {
  // Calls are counted before the joins, which then have few rows to make.
  const counts = db
    .select({
      seriesId: spans.seriesId,
      traitsId: spans.traitsId,
      role: spans.role,
      calls: sql<number>`count(*)::int`.as('calls'),
      bad: sql<number>`count(*) filter (where ${isBadCall(symptom)})::int`.as('bad'),
    })
    .from(spans)
    .where(and(eq(spans.serverId, serverId), where))
    .groupBy(sql`1, 2, 3`)
    .as('counts');
  const rows = await db
    .select({
      tool: series.name,
      version: spanTraits.version,
      client: spanTraits.client,
      transport: spanTraits.transport,
      instance: sql<string | null>`case when ${counts.role} <> 'client' then ${spanTraits.instance} end`,
      calls: counts.calls,
      bad: counts.bad,
    })
    .from(counts)
    .innerJoin(series, eq(series.id, counts.seriesId))
    .leftJoin(spanTraits, eq(spanTraits.id, counts.traitsId));
  const groups = [...rows, ...stuck.map((call) => ({ ...call, calls: 1, bad: 1 }))];
  const partsBy = (keyOf: (group: (typeof groups)[number]) => string | null): Part[] => {
    const parts = new Map<string | null, Part>();
    for (const group of groups) {
      const value = keyOf(group);
      const { calls = 0, bad = 0 } = parts.get(value) ?? {};
      parts.set(value, { value, calls: calls + group.calls, bad: bad + group.bad });
    }
    return [...parts.values()].toSorted((a, b) => b.bad - a.bad || b.calls - a.calls);
  };
  const [{ calls, bad } = { calls: 0, bad: 0 }] = partsBy(() => null);
  const parts = Object.fromEntries(
    DIMENSIONS.map((dimension) => [dimension, partsBy((group) => group[dimension])]),
  );
  return { all: { calls, bad }, parts: parts as Breakdown['parts'] };
}
