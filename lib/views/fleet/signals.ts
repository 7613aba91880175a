/** What the alert rules, with a server's own settings, see at the end of a range. */
import { sharedFindingOf } from '../../alerts/absences';
import { NO_BASELINE } from '../../alerts/detect/baseline';
import { withoutRefusals } from '../../alerts/detect/by-hand';
import {
  type Evidence,
  type Finding,
  FRESH_MS,
  isOpen,
  type LiveEvidence,
  type Scope,
  type Slice,
  sliceOf,
} from '../../alerts/detect/evidence';
import type { Check } from '../../alerts/detect/rule';
import { ruleNamed } from '../../alerts/rules';
import { latencySpike } from '../../alerts/rules/latency-spike';
import { notablyStuck, stuckCalls } from '../../alerts/rules/stuck-calls';
import { totalFailure } from '../../alerts/rules/total-failure';
import type { Tuning } from '../../alerts/detect/tuning';
import type { ServerAlert } from '../../alerts/state/alert';
import { judge } from '../../alerts/state/judge';
import type { ServerName } from '../../model/names';
import { SECOND } from '../../model/time';
import { RECENT_MS } from './read-recent';
import type { UsualCalls } from './read-usual';
import type { StatusInputs } from './status';

// A finding that the evaluator has not seen for this long only waits for proof of health.
const SEEN_MS = 30 * SECOND;

interface Observed {
  /** The whole server's last five minutes. */
  slices: readonly Slice[];
  endedJobs: StatusInputs['endedJobs'];
  usual: UsualCalls;
  live: LiveEvidence;
  /** The findings of the server's alert. */
  alerted: readonly Finding[];
  isLive: boolean;
}

/** Gives each server the finding of another's alert that stands for it too. */
export function sharedFindings(alerts: readonly ServerAlert[]): (server: ServerName) => Finding[] {
  const shared = alerts.flatMap(({ alert, server: { environment } }) => {
    const finding = sharedFindingOf(alert);
    return finding ? { environment, finding, names: new Set(finding.servers) } : [];
  });
  return ({ name, environment }) =>
    shared.flatMap((one) => (one.environment === environment && one.names.has(name) ? one.finding : []));
}

/**
 * The evaluator's findings rest on more than a page can read for a whole fleet, such as each tool's past. The rules are
 * also run on what the page has, so that a status is there at once, and for a time at which nothing was evaluated.
 */
export function signalsOf(
  { slices, endedJobs, usual, live, alerted, isLive }: Observed,
  checks: readonly Check[],
  end: number,
): Pick<StatusInputs, 'findings' | 'stuck'> {
  const on = checks.filter(({ rule, settings }) => settings.enabled && rule.status);
  const server: Scope = {
    kind: 'server',
    name: null,
    wait: false,
    slices: [...withoutRefusals(slices, live.overrides ?? [])],
    baseline: usual.baseline,
  };
  // Lost jobs are left to the evaluator, which can tell a shutdown from a crash.
  const jobs = endedJobs.map(({ name, tally }): Scope => ({
    kind: 'job',
    name,
    wait: false,
    baseline: NO_BASELINE,
    slices: [sliceOf(end - RECENT_MS, RECENT_MS, { ...tally, lost: 0 })],
  }));
  const evidence: Evidence = { scopes: [server, ...jobs], notBefore: 0, briefIncidents: [], live };
  const find = (scopes: Scope[], some: readonly Check[], at = end): readonly Finding[] =>
    judge([], { ...evidence, scopes }, some, at);
  // Rules pass over old calls, so that late spans page no one. But until a newer call comes, those say how the server
  // stands. So the rules' clock stops while the last calls are still fresh, and trouble that had passed cannot come back.
  const lastAt = server.slices.find(({ calls }) => calls > 0)?.to ?? end;
  const stoppedAt = Math.min(end, lastAt + FRESH_MS - 1);
  const ofCalls = on.filter(({ rule }) => rule.judgeScope ?? rule.name === totalFailure.name);
  const atLastCall = stoppedAt < end ? find([server], ofCalls, stoppedAt) : [];
  // The latency rule tests only tools, so it is given the server's calls as those of one tool.
  const slow = find(
    [{ ...server, kind: 'tool' }],
    on.filter(({ rule }) => rule.name === latencySpike.name),
    stoppedAt,
  );
  // Rules see only the last two minutes, but a server that has had nothing but failures since is still failing.
  const hasOnlyFailed = slices.some(({ calls }) => calls > 0) && !slices.some(({ ok }) => ok > 0);
  const isSeen = (finding: Finding): boolean =>
    isLive
      ? isOpen(finding) &&
        finding.healthySince === undefined &&
        (finding.seenAt ?? finding.firedAt) >
          end - (hasOnlyFailed && ruleNamed(finding.rule).status === 'failing' ? RECENT_MS : SEEN_MS)
      : finding.since < end && (finding.healthySince ?? Infinity) >= end;
  const seen = alerted.filter(
    (finding) => isSeen(finding) && on.some(({ rule }) => rule.name === finding.rule),
  );
  const stuckTuning = on.find(({ rule }) => rule.name === stuckCalls.name)?.settings as Tuning | undefined;
  return {
    findings: [...seen, ...find([server, ...jobs], on), ...atLastCall, ...slow],
    stuck: stuckTuning ? notablyStuck({ evidence, findings: [], now: end }, stuckTuning) : [],
  };
}
