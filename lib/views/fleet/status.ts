import { z } from 'zod';
import type { Finding, LiveEvidence } from '../../alerts/detect/evidence';
import { TROUBLES } from '../../alerts/detect/rule';
import { ruleNamed } from '../../alerts/rules';
import { circuitOpen } from '../../alerts/rules/circuit-open';
import { errorSpike } from '../../alerts/rules/error-spike';
import { latencySpike } from '../../alerts/rules/latency-spike';
import { stalledJobs } from '../../alerts/rules/stalled-jobs';
import { timeoutSpike } from '../../alerts/rules/timeout-spike';
import { totalFailure } from '../../alerts/rules/total-failure';
import { headlineOf } from '../../alerts/state/judge';
import { byWhom } from '../../model/actor';
import { compareNames } from '../../model/collections';
import { formatAge, formatCount, formatDuration, formatRate, plural } from '../../model/format';
import { size } from '../../model/histogram';
import { maybeNumber, object, text } from '../../model/shapes';
import {
  attemptsIn,
  badIn,
  callsIn,
  type OutcomeCounts,
  percentiles,
  share,
  timeoutsIn,
} from '../../model/stats';
import { emptyTally, notVisibleIn, type Tally } from '../../model/tally';
import { MINUTE, SECOND } from '../../model/time';
import type { JobView } from '../../store/jobs/view';
import { circuitName, describeCircuits } from '../../store/live/circuit-words';
import { isRefusing, type ToolCircuits } from '../../store/live/circuits';
import type { RunningCall } from '../../store/live/running';
import { describeNoFailures, type RecentCalls, withNotVisible } from './no-failures';
import type { UsualCalls } from './read-usual';

/** Worst first. */
const STATUS_KINDS = [...TROUBLES, 'alerting', 'unverified', 'healthy', 'idle'] as const;
export type StatusKind = (typeof STATUS_KINDS)[number];

export const statusSchema = object({
  kind: z.enum(STATUS_KINDS),
  reason: text,
  badShare: maybeNumber.describe('The share of bad calls at the end of the range.'),
});
export type Status = z.infer<typeof statusSchema>;

/** The jobs of one kind that ended in a range. */
interface EndedJobs {
  name: string;
  tally: Tally;
}

export interface StatusInputs {
  /** The last five minutes. */
  recent: RecentCalls;
  /** Shorter periods, longest first: five minutes of healthy calls would hide the start of an incident. */
  latest: readonly RecentCalls[];
  /** The day before, to compare with. */
  usual: UsualCalls;
  /** The jobs that ended in the last five minutes. */
  endedJobs: readonly EndedJobs[];
  /** The last five minutes' requests for resources and prompts, if there was no tool call. */
  content: Tally | undefined;
  /** What the rules see now. They alone decide that a server is in trouble. */
  findings: readonly Finding[];
  stuck: readonly RunningCall[];
  alert: { summary: string } | null;
  live: LiveEvidence;
  /** Since the server's last span of any kind. */
  unseenForMs: number | null;
  clockBehindMs: number | null;
  now: number;
}

const MIN_USUAL_CALLS = 100;
const MIN_SLOW_CALLS = 20;

const FAILURES: readonly [verb: string, count: (counts: OutcomeCounts) => number, of: typeof callsIn][] = [
  ['timed out', timeoutsIn, attemptsIn],
  ['failed', (counts) => counts.error, callsIn],
  ['refused', (counts) => counts.rejected, callsIn],
  ['disconnected', (counts) => counts.disconnected, callsIn],
  ['lost', (counts) => counts.lost, callsIn],
];

/** "14 of 52 calls timed out in 5 min; usually 0.4%" */
function describeFailures(period: RecentCalls, usual: OutcomeCounts, noun = 'call'): string {
  const { tally: recent, length } = period;
  const calls = plural(callsIn(recent), noun);
  if (recent.caller_error > Math.max(recent.ok, badIn(recent)))
    return `${formatCount(recent.caller_error)} of ${calls} refused as invalid in ${length}`;
  const [main, ...others] = FAILURES.filter(([, count]) => count(recent) > 0).toSorted(
    (a, b) => b[1](recent) - a[1](recent),
  );
  if (!main) return describeNoFailures(period, noun);
  const [verb, count, of] = main;
  const also = others
    .map(([otherVerb, otherCount]) => `, ${formatCount(otherCount(recent))} ${otherVerb}`)
    .join('');
  const usually =
    of(usual) >= MIN_USUAL_CALLS
      ? `; usually ${formatRate(count(usual) / of(usual))}${also && ` ${verb}`}`
      : '';
  return withNotVisible(
    `${formatCount(count(recent))} of ${calls} ${verb}${also} in ${length}${usually}`,
    period,
  );
}

const badShareOf = ({ tally }: EndedJobs): number => share(badIn(tally), callsIn(tally)) ?? 0;

/** "18 of 20 render jobs failed in 5 min". A job can fail though every call about it succeeds. */
function describeFailedJobs(kinds: readonly EndedJobs[], length: string): string | undefined {
  const [worst] = kinds.toSorted((a, b) => badShareOf(b) - badShareOf(a));
  if (!worst || badIn(worst.tally) === 0) return undefined;
  const { name, tally } = worst;
  const verbs = FAILURES.filter(([, count]) => count(tally) > 0).map(([verb]) =>
    verb.replace('lost', 'got lost'),
  );
  return `${formatCount(badIn(tally))} of ${plural(callsIn(tally), `${name} job`)} ${verbs.join(' or ')} in ${length}`;
}

function describeSlowdown({ tally: recent, length }: RecentCalls, usual: UsualCalls): string | undefined {
  if (size(recent.finished) < MIN_SLOW_CALLS || usual.successes < MIN_USUAL_CALLS) return undefined;
  const [{ ms: now, lowerBound }] = percentiles(recent, 95);
  const before = usual.p95Ms;
  if (now === null || before === null || now < 3 * before || now < before + SECOND) return undefined;
  return `p95 is ${lowerBound ? '≥ ' : ''}${formatDuration(now)} in the last ${length}; usually ${formatDuration(before)}`;
}

function describeStuck(stuck: readonly RunningCall[], longest: RunningCall): string {
  const quiet = `no progress for ${formatAge(longest.quietMs)}`;
  return stuck.length === 1
    ? `A call to ${longest.tool} has made ${quiet}`
    : `${stuck.length} calls are stuck; ${longest.tool} has made ${quiet}`;
}

function describeStalled(stalled: readonly JobView[]): string | undefined {
  const [oldest] = stalled;
  if (!oldest) return undefined;
  const count =
    stalled.length === 1
      ? `1 ${oldest.name} job is stalled`
      : `${stalled.length} jobs are stalled, ${oldest.name} longest`;
  return `${count}: ${oldest.note}`;
}

function describeOpen(circuits: readonly ToolCircuits[]): string | undefined {
  const [open, ...alsoOpen] = circuits.filter(isRefusing);
  if (!open) return undefined;
  const more = alsoOpen.length > 0 ? ` (and ${plural(alsoOpen.length, 'other circuit')})` : '';
  return `${circuitName(open)} is ${describeCircuits(open)}${more}${open.cause ? `: ${open.cause}` : ''}`;
}

/** A finding's summary says how the trouble stood at its worst. Where the whole server's figures show it, they say how it stands now. */
function describeFinding(finding: Finding, { recent, latest, usual, endedJobs, live }: StatusInputs): string {
  const periods = [recent, ...latest];
  const showsIt = ({ tally }: RecentCalls): boolean =>
    badIn(tally) > 0 && badIn(tally) * finding.of >= (finding.count * callsIn(tally)) / 2;
  const failures = (): string | undefined => {
    if (finding.scope.kind === 'job')
      return describeFailedJobs(
        endedJobs.filter(({ name }) => name === finding.scope.name),
        recent.length,
      );
    const period = periods.find(showsIt);
    return period && describeFailures(period, usual.outcomes);
  };
  const words: Record<string, () => string | undefined> = {
    [circuitOpen.name]: () => describeOpen(live.circuits),
    [stalledJobs.name]: () => describeStalled(live.jobs.filter((job) => job.marks.includes('stalled'))),
    [timeoutSpike.name]: failures,
    [errorSpike.name]: failures,
    [totalFailure.name]: failures,
    [latencySpike.name]: () => periods.map((calls) => describeSlowdown(calls, usual)).find(Boolean),
  };
  return words[finding.rule]?.() ?? finding.summary;
}

function troubleOf(inputs: StatusInputs): [StatusKind, string] | undefined {
  const reasonFor = (kind: StatusKind): string | undefined => {
    if (kind === 'stuck' && inputs.stuck[0]) return describeStuck(inputs.stuck, inputs.stuck[0]);
    const own = inputs.findings.filter(({ rule }) => ruleNamed(rule).status === kind);
    return own.length > 0 ? describeFinding(headlineOf(own), inputs) : undefined;
  };
  for (const kind of TROUBLES) {
    const reason = reasonFor(kind);
    if (reason) return [kind, [reason, kind === 'failing' && reasonFor('silent')].filter(Boolean).join('. ')];
  }
  // An alert resolves only on proof of health, so it can still fire when the last minutes look fine.
  return inputs.alert ? ['alerting', inputs.alert.summary] : undefined;
}

/** No rule sees a circuit that was opened by hand, but its callers get nothing useful. */
function withOverrides(
  trouble: ReturnType<typeof troubleOf>,
  { live, recent, now }: StatusInputs,
): typeof trouble {
  const [open, ...others] =
    live.overrides?.filter(
      ({ circuit, isObeyed, isOutOfReach, to }) =>
        circuit === 'open' && isObeyed && to > now && (!isOutOfReach || recent.tally.rejected > 0),
    ) ?? [];
  if (!open) return trouble;
  const more = others.length > 0 ? ` (and ${plural(others.length, 'other circuit')})` : '';
  const own = `The circuit of ${open.tool ?? 'all tools'} is held open${byWhom(open.createdBy) || ' by hand'}${more}: ${open.reason}`;
  return [
    'circuit_open',
    trouble && trouble[0] !== 'alerting' ? `${own.replace(/\.$/, '')}. ${trouble[1]}` : own,
  ];
}

/** A probe says that an idle server is up, but nothing about its tools, so it changes only the words. */
function describeProbe({ probe }: StatusInputs['live']): string {
  if (!probe?.isFresh) return '';
  return probe.failure ? `; its last probe failed: ${probe.failure.reason}` : '; its probe passes';
}

/**
 * Only a certain success makes a server healthy, and the start of a job that then failed is none. A server whose few
 * calls all went wrong is idle, and says so.
 */
function calmKindOf({ tally, hasUnseenTasks }: RecentCalls, endedJobs: readonly EndedJobs[]): StatusKind {
  const successes = endedJobs.reduce((sum, jobs) => sum + jobs.tally.ok - badIn(jobs.tally), tally.ok);
  if (successes <= 0) return 'idle';
  return hasUnseenTasks || successes <= Math.max(...Object.values(notVisibleIn(tally)))
    ? 'unverified'
    : 'healthy';
}

function calmOf({
  recent,
  usual,
  content,
  endedJobs,
  live,
  unseenForMs,
}: StatusInputs): [StatusKind, string] {
  const { tally, length } = recent;
  const failedJobs = describeFailedJobs(endedJobs, length);
  if (callsIn(tally) > 0) {
    const sentences = [describeFailures(recent, usual.outcomes), failedJobs];
    return [calmKindOf(recent, endedJobs), sentences.filter(Boolean).join('; ')];
  }
  // A long job can end well after the call that started it.
  if (failedJobs) return ['idle', `${failedJobs}; no tool calls`];
  if (content && callsIn(content) > 0) {
    const requests = { tally: content, length };
    return [
      calmKindOf(requests, []),
      `${describeFailures(requests, emptyTally(), 'request')}; no tool calls`,
    ];
  }
  const { jobs, running, liveInstances } = live;
  if (jobs.length > 0) return ['idle', `${plural(jobs.length, 'job')} open, no calls in ${length}`];
  if (running.length > 0)
    return ['idle', `${plural(running.length, 'call')} running, none finished in ${length}`];
  const seen = unseenForMs === null ? '' : `; last seen ${formatAge(unseenForMs)} ago`;
  return [
    'idle',
    `No calls in ${length}${liveInstances > 0 ? `; ${plural(liveInstances, 'instance')} up` : seen}${describeProbe(live)}`,
  ];
}

export function statusOf(inputs: StatusInputs): Status {
  const { recent, clockBehindMs } = inputs;
  const [kind, reason] = withOverrides(troubleOf(inputs), inputs) ?? calmOf(inputs);
  const clock =
    clockBehindMs === null
      ? ''
      : `. Its clock is ${formatAge(Math.round(clockBehindMs / MINUTE) * MINUTE)} behind`;
  return { kind, reason: reason + clock, badShare: share(badIn(recent.tally), callsIn(recent.tally)) };
}

interface Ranked {
  name: string;
  environment: string;
  status: Status;
  alert: object | null;
  outcomes: OutcomeCounts;
}

export function worstFirst(a: Ranked, b: Ranked): number {
  const rank = ({ status }: Ranked): number => STATUS_KINDS.indexOf(status.kind);
  const overall = ({ outcomes }: Ranked): number => share(badIn(outcomes), callsIn(outcomes)) ?? -1;
  return (
    Number(!!b.alert) - Number(!!a.alert) ||
    rank(a) - rank(b) ||
    (b.status.badShare ?? -1) - (a.status.badShare ?? -1) ||
    overall(b) - overall(a) ||
    compareNames(a.name, b.name) ||
    compareNames(a.environment, b.environment)
  );
}
