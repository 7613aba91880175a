import { sql } from 'drizzle-orm';
import { usualRate } from '../detect/baseline';
import {
  allCalls,
  type Count,
  FRESH_MS,
  type Scope,
  type Slice,
  successes,
  type UsualRate,
} from '../detect/evidence';
import type { Rule } from '../detect/rule';
import { expectAnyRate, type Measure } from '../detect/scan';
import { detectSpikes, sumSince } from '../detect/spike';
import { tunable, type Tuning } from '../detect/tuning';

const NAME = 'error_spike';
const CHRONIC = { rate: 0.02, unknownBelowCalls: 30 };

const errors: Count = (slice) => slice.errors;
const verb = (): string => 'failed';

const measureFrom = (usual: UsualRate): Measure => ({
  count: errors,
  of: allCalls,
  healthy: successes,
  usual,
  expect: expectAnyRate,
});

/** Whether the scope is a tool that often fails, or that has had too few calls to tell. */
function isChronic(scope: Scope): boolean {
  const { count, of } = usualRate(scope, NAME);
  return scope.kind === 'tool' && (of < CHRONIC.unknownBelowCalls || count >= CHRONIC.rate * of);
}

/**
 * The whole server is tested to find an outage that is spread thinly over many tools. Its chronic tools are left
 * out, because more calls to one of them would look like a spike.
 */
function withoutChronicTools(server: Scope, scopes: readonly Scope[]): { slices: Slice[]; measure: Measure } {
  const slices = server.slices.map((slice) => ({ ...slice }));
  const usual = { ...usualRate(server, NAME) };
  for (const tool of scopes.filter(isChronic)) {
    const { count, of } = usualRate(tool, NAME);
    usual.count = Math.max(0, usual.count - count);
    usual.of = Math.max(usual.count, usual.of - of);
    let at = 0;
    for (const own of tool.slices) {
      while ((slices[at]?.from ?? -Infinity) > own.from) at++;
      const slice = slices[at];
      if (slice?.from !== own.from) continue;
      slice.errors -= own.errors;
      slice.calls -= own.calls;
      slice.ok -= own.ok;
    }
  }
  return { slices, measure: measureFrom(usual) };
}

const errorsOutsideChronicTools = (server: Scope, scopes: readonly Scope[], since: number): number =>
  scopes
    .filter(isChronic)
    .reduce((left, tool) => left - sumSince(tool, since, errors), sumSince(server, since, errors));

export const errorSpike: Rule<Tuning> = {
  ...detectSpikes({
    name: NAME,
    ticks: sql`error > 0`,
    count: errors,
    of: allCalls,
    extraSurprise: 4,
    looksBackWhenQuiet: true,
    // The test of the whole server must know which of its tools are chronic.
    needsEveryBaseline: ({ evidence, findings }, isSuspect) =>
      findings.some(({ rule, scope }) => rule === NAME && scope.kind === 'server') ||
      isSuspect(evidence.scopes[0]!),
    prepare(scope, { evidence: { scopes }, now }, open, { minCount }) {
      if (scope.kind !== 'server') return { measure: measureFrom(usualRate(scope, NAME)), verb };
      // Only tools with fresh trouble are among the scopes, so older slices may still hold a chronic tool's errors.
      const notBefore = now - FRESH_MS;
      // A chronic tool makes its server a suspect in most rounds, and this saves copying the slices for those.
      if (!open && errorsOutsideChronicTools(scope, scopes, notBefore) < minCount) return undefined;
      return { ...withoutChronicTools(scope, scopes), verb, notBefore, canBlame: (tool) => !isChronic(tool) };
    },
  }),
  label: 'Error spike',
  description: 'A tool or job fails far more often than it usually does.',
  rank: 20,
  status: 'failing',
  settings: tunable({ severity: 'critical', minCount: 5, minRate: 0.05 }),
  learn: (past) => past.rateOf(errors, allCalls),
  symptom: { shows: ['errors'] },
  distortsCalls: true,
};
