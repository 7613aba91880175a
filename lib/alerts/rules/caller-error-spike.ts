import { sql } from 'drizzle-orm';
import { isOneClient, totalOf, withoutWorstClient } from '../../model/clients-at-fault';
import type { Share } from '../../model/g-statistic';
import { OTHER } from '../../model/names';
import { MINUTE } from '../../model/time';
import { attributed, type Suspicion } from '../detect/attribute';
import { usualRate } from '../detect/baseline';
import { type Count, successes, sum } from '../detect/evidence';
import type { Rule } from '../detect/rule';
import { expectAnyRate } from '../detect/scan';
import { detectSpikes } from '../detect/spike';
import { tunable, type Tuning } from '../detect/tuning';

const NAME = 'caller_error_spike';
// A tool with no past is taken to be usable, as if it had had this many good calls.
const PRIOR_CALLS = 20;
/** A version that turns down this share of all its calls has never worked. A cut sample shows that only near the deploy. */
const BROKEN = { share: 0.8, otherCalls: 2, cutWithinMs: 10 * MINUTE };
/** No success for this long, after at least this many. */
const VANISHED = { forMs: 5 * MINUTE, successes: 100 };

const invalid: Count = (slice) => slice.callerErrors;
const sent: Count = (slice) => slice.calls + slice.callerErrors;

function isBrokenVersion(
  { scope, finding, calls, deploy }: Suspicion,
  { minCount, minRate }: Tuning,
): boolean {
  if (!deploy || (scope.callers?.isCut && finding.since - deploy.at > BROKEN.cutWithinMs)) return false;
  const own = calls.filter(({ version }) => version === deploy.version);
  const all = totalOf(own);
  if (all.bad < Math.max(minCount, BROKEN.share * all.calls) || isOneClient(own, minRate)) return false;
  // Where the other clients usually make most of the calls, one of them must be refused too.
  const [others, usualOthers] = [withoutWorstClient(own), withoutWorstClient(calls)];
  const valid = ({ bad, calls: sentCalls }: Share): number => sentCalls - bad;
  return (
    others.bad >= Math.max(BROKEN.otherCalls, minRate * others.calls) ||
    2 * valid(usualOthers) <= valid(totalOf(calls))
  );
}

/** Without names, one client cannot be told from many. But a confused one does not make the others' successes vanish. */
const haveSuccessesVanished = ({ scope: { slices }, finding, calls, now }: Suspicion): boolean =>
  calls.every(({ client }) => client === null) &&
  finding.since <= now - VANISHED.forMs &&
  !slices.some(({ from, ok }) => ok > 0 && from >= now - VANISHED.forMs) &&
  sum(slices, successes) >= VANISHED.successes;

function isServersFault(suspicion: Suspicion, tuning: Tuning): boolean {
  const during = suspicion.calls.filter(({ at }) => at >= suspicion.finding.since);
  const [others, rest] = [withoutWorstClient(during), withoutWorstClient(during, 2)];
  // Two clients can be confused at once, so any further ones must be refused too.
  const areSeveral =
    others.bad >= Math.max(tuning.minCount, tuning.minRate * others.calls) &&
    rest.bad >= tuning.minRate * rest.calls;
  return areSeveral || isBrokenVersion(suspicion, tuning) || haveSuccessesVanished(suspicion);
}

const spikes = detectSpikes({
  name: NAME,
  ticks: sql`caller_error > 0`,
  count: invalid,
  of: sent,
  extraSurprise: 4,
  // Calls to unknown tools are all invalid, so they count only as a share of the whole server's.
  skips: ({ kind, name }) => kind === 'job' || name === OTHER,
  prepare: (scope) => ({
    measure: {
      count: invalid,
      of: sent,
      healthy: successes,
      usual: usualRate(scope, NAME),
      expect: (count, of) => expectAnyRate(count, of + PRIOR_CALLS),
    },
    verb: () => `were refused for bad arguments${scope.kind === 'server' ? ' or an unknown tool' : ''}`,
    canBlame: ({ name }) => name !== OTHER,
  }),
});

export const callerErrorSpike: Rule<Tuning> = {
  ...attributed(spikes, (outcome) => outcome === 'caller_error', isServersFault),
  label: 'Invalid calls',
  description: 'Most calls are refused as invalid, since a deploy or from several clients.',
  rank: 24,
  status: 'failing',
  settings: tunable({ severity: 'critical', minCount: 10, minRate: 0.5 }),
  learn: (past) => past.rateOf(invalid, sent),
  symptom: { shows: ['invalid'] },
  // An invalid call is in no latency figure.
  distortsCalls: false,
};
