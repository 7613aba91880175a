import { sql } from 'drizzle-orm';
import { formatAge, formatCount, plural } from '../../model/format';
import { OTHER } from '../../model/names';
import { SECOND } from '../../model/time';
import { usualRate } from '../detect/baseline';
import { healthyIfAnswering, type Reading } from '../detect/condition';
import {
  allCalls,
  type Finding,
  FRESH_MS,
  isOpen,
  MAX_WINDOW_MS,
  type Round,
  type Scope,
  successes,
  sum,
} from '../detect/evidence';
import type { Rule } from '../detect/rule';
import { sumSince } from '../detect/spike';
import { tunable, type Tuning } from '../detect/tuning';
import { errorSpike } from './error-spike';

// With this many successes there is a usual error rate, and the spike rule takes over.
const KNOWN_SUCCESSES = 30;
// Failures count as going on down to this share of `minRate`, so that chance does not end the alert.
const GOES_ON = 0.8;

/** The errors since the last incident, if nearly all calls in view failed and the newest error is fresh. */
function errorsOf(
  { kind, name, slices }: Scope,
  { enabled, minCount, minRate }: Tuning,
  notBefore: number,
  now: number,
): { count: number; since: number } | undefined {
  // Some servers answer an invented name with a plain error.
  if (!enabled || kind === 'method' || name === OTHER) return undefined;
  let [count, good, since] = [0, 0, now];
  for (const { from, to, ok, errors } of slices) {
    good += ok;
    if (good >= KNOWN_SUCCESSES || (count === 0 && to <= now - FRESH_MS)) return undefined;
    if (errors === 0 || from < notBefore) continue;
    count += errors;
    since = from;
  }
  return count >= Math.max(minCount, minRate * (count + good)) ? { count, since } : undefined;
}

function troubleOf(scope: Scope, count: number, since: number, now: number, remark = ''): Reading {
  const of = sumSince(scope, since, allCalls);
  const counts = `${formatCount(count)} of ${plural(of, scope.kind === 'job' ? 'job' : 'call')}`;
  return {
    scope: { kind: scope.kind, name: scope.name },
    tool: scope.name,
    summary: `${scope.name === null ? '' : `${scope.name}: `}${counts} failed in ${formatAge(Math.max(SECOND, now - since))}${remark}`,
    count,
    of,
    since,
  };
}

function failureOf(scope: Scope, { evidence, now }: Round, tuning: Tuning): Reading | undefined {
  const found = errorsOf(scope, tuning, evidence.notBefore, now);
  if (!found) return undefined;
  const { count, since } = found;
  const usual = usualRate(scope, errorSpike.name);
  const good = usual.of - usual.count + sum(scope.slices, successes);
  const errors = usual.count + sum(scope.slices, (slice) => slice.errors);
  const isDeclaredNormal = !!evidence.dismissedAt && errors - count >= tuning.minCount;
  if (good >= KNOWN_SUCCESSES || errors < tuning.minRate * (errors + good) || isDeclaredNormal)
    return undefined;
  // On a server that works, a few errors are more often one model that keeps trying a rare tool.
  const isRare = scope.kind === 'tool' && sum(evidence.scopes[0]!.slices, successes) > good;
  if (isRare && count < 2 * tuning.minCount) return undefined;
  const past = good === 0 ? 'none has' : `only ${formatCount(good)} ${good === 1 ? 'has' : 'have'}`;
  return troubleOf(scope, count, since, now, `; ${past} succeeded in the last day`);
}

/** A few successes add up in time, but are no recovery. The spike rule cannot take over, since it knows no better past. */
function goingOn(scope: Scope, open: Finding, { minRate }: Tuning, now: number): Reading | undefined {
  const errorsSince = (since: number): number => sumSince(scope, since, (slice) => slice.errors);
  const [from, since] = [Math.max(open.since, now - FRESH_MS), Math.max(open.since, now - MAX_WINDOW_MS)];
  const fresh = errorsSince(from);
  if (fresh === 0 || fresh < GOES_ON * minRate * sumSince(scope, from, allCalls)) return undefined;
  return troubleOf(scope, errorsSince(since), since, now);
}

const isSuspect = (scope: Scope, tuning: Tuning, now: number): boolean => !!errorsOf(scope, tuning, 0, now);

export const totalFailure: Rule<Tuning> = {
  name: 'total_failure',
  label: 'Every call fails',
  description: 'Nearly every call or job fails, where too few have succeeded to give a usual error rate.',
  rank: 22,
  status: 'failing',
  settings: tunable({ severity: 'critical', minCount: 10, minRate: 0.9 }),
  looksAt: {
    ticks: sql`error > 0`,
    baselines:
      ({ now }, tuning) =>
      (scope) =>
        isSuspect(scope, tuning, now),
  },
  read(round, tuning, last) {
    const { scopes } = round.evidence;
    const own =
      last && isOpen(last)
        ? scopes.find(({ kind, name }) => kind === last.scope.kind && name === last.scope.name)
        : undefined;
    // A tool says more than its whole server, which comes first in the list.
    for (let at = scopes.length - 1; at >= 0; at--) {
      const failure = failureOf(scopes[at]!, round, tuning);
      if (failure) return failure;
    }
    return (own && goingOn(own, last!, tuning, round.now)) ?? healthyIfAnswering(own, last);
  },
  replay: { series: ({ kind }) => kind !== 'method', needsBaseline: isSuspect },
  symptom: { shows: ['errors'] },
  distortsCalls: true,
};
