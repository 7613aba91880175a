import { sql } from 'drizzle-orm';
import { isOneClient, totalOf, withoutWorstClient } from '../../model/clients-at-fault';
import type { Share } from '../../model/g-statistic';
import { isContentMethod } from '../../model/methods';
import { OTHER } from '../../model/names';
import { MINUTE } from '../../model/time';
import { attributed, type Suspicion } from '../detect/attribute';
import { usualRate } from '../detect/baseline';
import { type Count, type Scope, successes, sum } from '../detect/evidence';
import type { Rule } from '../detect/rule';
import { expectAnyRate } from '../detect/scan';
import { detectSpikes } from '../detect/spike';
import { tunable, type Tuning } from '../detect/tuning';

const NAME = 'caller_error_spike';
// A tool with no past is taken to be usable, as if it had had this many good calls.
const PRIOR_CALLS = 20;
/** A version that turns down this share of all its calls has never worked. A cut sample shows that only near the deploy. */
const BROKEN = { share: 0.8, otherCalls: 2, cutWithinMs: 10 * MINUTE };
/** Each is a time without a success, the refusals in it, and the successes that must have come before. */
const VANISHED = [
  { forMs: 5 * MINUTE, refusals: 0, successes: 100 },
  { forMs: MINUTE, refusals: 100, successes: 30 },
];

const OTHER_REASON: Partial<Record<Scope['kind'], string>> = {
  server: ' or an unknown tool',
  method: ' or an unknown name',
};

const invalid: Count = (slice) => slice.callerErrors;
const sent: Count = (slice) => slice.calls + slice.callerErrors;

/** Whether the client with the most invalid calls has also made most of the valid ones. */
function isMainClient(calls: Suspicion['calls']): boolean {
  const valid = ({ bad, calls: all }: Share): number => all - bad;
  return 2 * valid(withoutWorstClient(calls)) <= valid(totalOf(calls));
}

function isBrokenVersion(
  { scope, finding, calls, deploy }: Suspicion,
  { minCount, minRate }: Tuning,
): boolean {
  if (!deploy || (scope.callers?.isCut && finding.since - deploy.at > BROKEN.cutWithinMs)) return false;
  const own = calls.filter(({ version }) => version === deploy.version);
  const all = totalOf(own);
  if (all.bad < Math.max(minCount, BROKEN.share * all.calls) || isOneClient(own, minRate)) return false;
  // Where the other clients usually make most of the calls, one of them must be refused too.
  const others = withoutWorstClient(own);
  return others.bad >= Math.max(BROKEN.otherCalls, minRate * others.calls) || isMainClient(calls);
}

/**
 * Many releases keep their version, and one client name, or none, can stand for all of a server's users. But a confused
 * user does not make the others' successes vanish.
 */
function haveSuccessesVanished({ scope: { slices }, calls, now }: Suspicion): boolean {
  const lastSuccess = slices.findIndex(({ ok }) => ok > 0);
  const refused = slices.slice(0, Math.max(0, lastSuccess)).filter(invalid);
  const hasLasted = (least: (typeof VANISHED)[number]): boolean =>
    now - (refused.at(-1)?.from ?? now) >= least.forMs &&
    sum(refused, invalid) >= least.refusals &&
    sum(slices, successes) >= least.successes;
  return isMainClient(calls) && VANISHED.some(hasLasted);
}

/** Clients ask for prompts and resources that a server has never had, however many of them there are. */
function hasWorked(scope: Scope): boolean {
  const usual = usualRate(scope, NAME);
  return usual.of - usual.count + sum(scope.slices, successes) >= PRIOR_CALLS;
}

function isServersFault(suspicion: Suspicion, tuning: Tuning): boolean {
  if (suspicion.scope.kind === 'method' && !hasWorked(suspicion.scope)) return false;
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
  series: (one) => one.kind !== 'method' || isContentMethod(one),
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
    verb: () => `were refused for bad arguments${OTHER_REASON[scope.kind] ?? ''}`,
    canBlame: ({ name }) => name !== OTHER,
  }),
});

export const callerErrorSpike: Rule<Tuning> = {
  ...attributed(spikes, { isBad: (outcome) => outcome === 'caller_error', isServersFault }),
  label: 'Invalid calls',
  description:
    'Most calls are refused as invalid, since a deploy, from several clients, or with no success between.',
  rank: 24,
  status: 'failing',
  settings: tunable({ severity: 'critical', minCount: 10, minRate: 0.5 }),
  learn: (past) => past.rateOf(invalid, sent),
  symptom: { shows: ['invalid'] },
  // An invalid call is in no latency figure.
  distortsCalls: false,
};
