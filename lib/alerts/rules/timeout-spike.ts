import { sql } from 'drizzle-orm';
import { usualRate } from '../detect/baseline';
import { allCalls, type Count, type Scope, successes } from '../detect/evidence';
import type { Rule } from '../detect/rule';
import { type Measure, MIN_USUAL_RATE, type Spike } from '../detect/scan';
import { detectSpikes, sumSince } from '../detect/spike';
import { tunable, type Tuning } from '../detect/tuning';

const NAME = 'timeout_spike';
// A chronic 20% must never become normal, so twice this rate is always a spike.
const MAX_USUAL_RATE = 0.05;
// A server with no past is taken to be healthy, as if it had had this many calls.
const PRIOR_CALLS = 200;

const bad: Count = (slice) => slice.bad;

const expect: Measure['expect'] = (count, of) => {
  const estimate = (count + Math.sqrt(count) + MIN_USUAL_RATE * PRIOR_CALLS) / (of + PRIOR_CALLS);
  const rate = Math.min(MAX_USUAL_RATE, Math.max(MIN_USUAL_RATE, estimate));
  return { rate, line: 2 * rate };
};

export const timeoutMeasure = (scope: Scope): Measure => ({
  count: bad,
  of: allCalls,
  healthy: successes,
  usual: usualRate(scope, NAME),
  expect,
});

function verbOf(scope: Scope, { since, count }: Spike): string {
  const timeouts = sumSince(scope, since, (slice) => slice.timeouts);
  const rejected = sumSince(scope, since, (slice) => slice.rejected);
  return [
    timeouts > 0 && 'timed out',
    rejected > 0 && 'were refused',
    timeouts + rejected < count && 'were cut off',
  ]
    .filter(Boolean)
    .join(' or ');
}

export const timeoutSpike: Rule<Tuning> = {
  ...detectSpikes({
    name: NAME,
    ticks: sql`timeout + client_timeout + disconnected + rejected + lost > 0`,
    count: bad,
    of: allCalls,
    extraSurprise: 0,
    looksBackWhenQuiet: true,
    prepare: (scope) => ({ measure: timeoutMeasure(scope), verb: (spike) => verbOf(scope, spike) }),
  }),
  label: 'Timeout spike',
  description: 'More calls or jobs time out, or are refused, dropped or lost, than chance explains.',
  rank: 10,
  status: 'failing',
  settings: tunable({ severity: 'critical', minCount: 3, minRate: 0.05 }),
  learn: (past) => past.rateOf(bad, allCalls),
  symptom: { shows: ['unanswered'] },
  distortsCalls: true,
};
