/** For spikes that callers can cause by themselves, and that therefore fire only once the server is seen to be at fault. */
import type { Outcome } from '../../../protocol/conventions';
import { totalOf } from '../../model/clients-at-fault';
import type { Share } from '../../model/g-statistic';
import { MINUTE } from '../../model/time';
import type { Evidence, Finding, Round, Scope } from './evidence';
import type { Rule } from './rule';
import type { detectSpikes } from './spike';
import type { Tuning } from './tuning';

const DEPLOY_BEFORE_MS = 30 * MINUTE;
// A spike's start is that of a slice, so it can come a little before the deploy that caused it.
const SLICE_MS = MINUTE;

type Spikes = ReturnType<typeof detectSpikes>;

export interface Suspicion {
  scope: Scope;
  finding: Finding;
  /** The scope's newest calls, and which of them were bad. */
  calls: (Share & { at: number; client: string | null; version: string | null })[];
  /** The deploy that the trouble began with. */
  deploy: NonNullable<Evidence['deploys']>[number] | undefined;
  now: number;
}

/**
 * The deploy whose version has the most bad calls. It must have come shortly before the trouble, unless nothing in a
 * quiet scope has succeeded since.
 */
function deployBefore(
  { deploys = [] }: Evidence,
  { slices }: Scope,
  calls: Suspicion['calls'],
  since: number,
): Suspicion['deploy'] {
  const isUntried = (at: number): boolean =>
    slices.some(({ from }) => from < at) && !slices.some(({ from, ok }) => from >= at && ok > 0);
  return deploys
    .filter(({ at }) => at <= since + SLICE_MS && (since - at <= DEPLOY_BEFORE_MS || isUntried(at)))
    .map((deploy) => ({
      ...deploy,
      bad: totalOf(calls.filter(({ at, version }) => at >= since && version === deploy.version)).bad,
    }))
    .filter(({ bad }) => bad > 0)
    .toSorted((a, b) => a.bad - b.bad)
    .at(-1);
}

interface Attribution {
  isBad: (outcome: Outcome) => boolean;
  isServersFault: (suspicion: Suspicion, tuning: Tuning) => boolean;
  /** For a scope that has only failures, the one whose successes they are set against. */
  successesIn?: (scope: Scope, evidence: Evidence) => Scope | undefined;
}

/** Lets a spike open a finding only if `isServersFault`, and names the deploy that it began with. */
export function attributed(
  spikes: Spikes,
  { isBad, isServersFault, successesIn }: Attribution,
): Spikes & Pick<Rule<Tuning>, 'needs'> {
  function judgeScope(scope: Scope, round: Round, tuning: Tuning): Finding | undefined {
    const finding = spikes.judgeScope(scope, round, tuning);
    const { evidence, findings, now } = round;
    // A finding whose words are unchanged names its deploy already.
    if (
      !finding ||
      findings.some(({ summary, firedAt }) => summary === finding.summary && firedAt === finding.firedAt)
    )
      return finding;
    const others = successesIn?.(scope, evidence)?.callers?.groups.filter(({ outcome }) => outcome === 'ok');
    const calls = [...(scope.callers?.groups ?? []), ...(others ?? [])].map(
      ({ at, client, version, outcome, count }) => ({
        at,
        client,
        version,
        calls: count,
        bad: isBad(outcome) ? count : 0,
      }),
    );
    const deploy = deployBefore(evidence, scope, calls, finding.since);
    const isNew = finding.firedAt === now;
    if (isNew && !(scope.callers && isServersFault({ scope, finding, calls, deploy, now }, tuning)))
      return undefined;
    return deploy
      ? {
          ...finding,
          since: Math.max(finding.since, deploy.at),
          summary: `${finding.summary}. It began when ${deploy.version} was deployed`,
          deployedAt: deploy.at,
        }
      : finding;
  }
  return {
    ...spikes,
    judgeScope,
    needs: (round, tuning) => ({
      callers: round.evidence.scopes
        .filter((scope) => spikes.judgeScope(scope, round, tuning))
        .flatMap((scope) => [scope].concat(successesIn?.(scope, round.evidence) ?? [])),
    }),
  };
}
