/** Counts an incident's calls by each dimension. */
import { and, eq, gt, inArray, not, or, type SQL, sql } from 'drizzle-orm';
import type { Outcome } from '../../shim/src/conventions';
import type { Finding } from '../alerts/detect/evidence';
import type { Share } from '../calls/contrast';
import { BAD_OUTCOMES } from '../calls/stats';
import type { Db } from '../db/database';
import { series, spans } from '../db/schema';
import { type Dimension, DIMENSIONS, type Part } from './blame';

/** What counts as bad in one incident. */
export interface Symptom {
  outcomes: Outcome[];
  /** Successes count too if they took longer. */
  slowMs: number | null;
}

/** What set the alert off, so that a tool's everyday errors do not cloud a spike of timeouts. */
export function symptomOf(findings: readonly Finding[]): Symptom {
  const has = (...rules: Finding['rule'][]): boolean => findings.some(({ rule }) => rules.includes(rule));
  const slow = findings.flatMap(({ slowMs, scope }) => (slowMs && scope.kind !== 'job' ? slowMs : []));
  const onlyErrors = findings.every(({ rule }) => rule === 'error_spike');
  const withErrors = has('error_spike', 'threshold') || (has('circuit_open') && !has('timeout_spike'));
  return {
    outcomes: BAD_OUTCOMES.filter((outcome) => (outcome === 'error' ? withErrors : !onlyErrors)),
    // Slowness comes with timeouts, and says less than they do.
    slowMs: slow.length > 0 && !has('timeout_spike') ? Math.min(...slow) : null,
  };
}

export const shows = ({ outcomes, slowMs }: Symptom): SQL =>
  or(
    inArray(spans.callOutcome, outcomes),
    slowMs === null ? undefined : and(eq(spans.callOutcome, 'ok'), not(spans.wait), gt(spans.callMs, slowMs)),
  )!;

export interface Breakdown {
  all: Share;
  /** The most bad calls first. */
  parts: Record<Dimension, Part[]>;
}

/** `stuck`: calls that have not ended, and so are in no table. */
export async function breakDown(
  db: Db,
  serverId: number,
  where: SQL,
  symptom: Symptom,
  stuck: readonly Record<Dimension, string | null>[],
): Promise<Breakdown> {
  const rows = await db
    .select({
      tool: series.name,
      version: spans.version,
      client: spans.client,
      transport: spans.transport,
      instance: sql<string | null>`case when ${spans.role} <> 'client' then ${spans.instance} end`,
      calls: sql<number>`count(*)::int`,
      bad: sql<number>`count(*) filter (where ${shows(symptom)})::int`,
    })
    .from(spans)
    .innerJoin(series, eq(series.id, spans.seriesId))
    .where(and(eq(spans.serverId, serverId), where))
    .groupBy(sql`1, 2, 3, 4, 5`);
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
