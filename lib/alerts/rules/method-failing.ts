import { sql } from 'drizzle-orm';
import { CONNECT, type Outcome } from '../../../protocol/conventions';
import { isOneClient, totalOf } from '../../model/clients-at-fault';
import { attributed, type Suspicion } from '../detect/attribute';
import { usualRate } from '../detect/baseline';
import { type Count, type Evidence, type Scope, type Slice, successes } from '../detect/evidence';
import type { Rule } from '../detect/rule';
import { expectAnyRate } from '../detect/scan';
import { detectSpikes, sumSince } from '../detect/spike';
import { tunable, type Tuning } from '../detect/tuning';

const NAME = 'method_failing';
// A method with no past is taken to work, as if it had had this many good calls.
const PRIOR_CALLS = 100;
// A past with this share of failures is an outage that nobody was told of, unless someone has declared it normal.
const NEVER_WORKED = 0.95;

// A caller that asks for a missing resource, or that goes away, shows no fault of the server's.
const FAILURES: readonly Outcome[] = ['error', 'timeout', 'client_timeout', 'rejected'];
const failures: Count = (slice) => slice.errors + slice.timeouts + slice.rejected;
const answered: Count = (slice) => slice.ok + failures(slice);

/** Only failures to connect are reported, so the server's successes stand for the attempts that worked. */
const successesIn = ({ name }: Scope, { scopes }: Evidence): Scope | undefined =>
  name === CONNECT ? scopes[0] : undefined;

/** The successes come first among slices of one time, so that no window ends between the two. */
const withSuccessesOf = (server: Scope | undefined, { slices }: Scope): Slice[] | undefined =>
  server &&
  [...server.slices.map((slice) => ({ ...slice, errors: 0, timeouts: 0, rejected: 0 })), ...slices].toSorted(
    (a, b) => b.from - a.from,
  );

const spikes = detectSpikes({
  name: NAME,
  ticks: sql`error + timeout + client_timeout + rejected > 0`,
  count: failures,
  of: answered,
  extraSurprise: 4,
  series: ({ kind }) => kind === 'method',
  prepare: (scope, { evidence }) => ({
    slices: withSuccessesOf(successesIn(scope, evidence), scope),
    measure: {
      count: failures,
      of: answered,
      healthy: successes,
      usual: usualRate(scope, NAME),
      // The more failures its own past shows, the less is assumed.
      expect: (count, of) =>
        count >= NEVER_WORKED * of && !evidence.dismissedAt
          ? expectAnyRate(0, PRIOR_CALLS)
          : expectAnyRate(count, of + Math.max(0, PRIOR_CALLS - 10 * count)),
    },
    verb: ({ since, count }) =>
      sumSince(scope, since, (slice) => slice.timeouts) > count / 2 ? 'timed out' : 'failed',
  }),
});

function isServersFault({ calls, finding }: Suspicion, { minCount, minRate }: Tuning): boolean {
  const during = calls.filter(({ at }) => at >= finding.since);
  return totalOf(during).bad >= minCount && !isOneClient(during, minRate);
}

export const methodFailing: Rule<Tuning> = {
  ...attributed(spikes, { isBad: (outcome) => FAILURES.includes(outcome), isServersFault, successesIn }),
  label: 'Method failing',
  description: 'Most handshakes, lists, reads of resources or requests of another method fail or time out.',
  rank: 26,
  status: 'failing',
  settings: tunable({ severity: 'critical', minCount: 10, minRate: 0.5 }),
  learn: (past) => past.rateOf(failures, answered),
  symptom: { shows: ['errors', 'timeouts', 'rejected'] },
  // Calls to tools are as typical as ever.
  distortsCalls: false,
};
