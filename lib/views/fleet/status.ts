import { z } from 'zod';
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
import type { Tally } from '../../model/tally';
import { SECOND } from '../../model/time';
import type { JobView } from '../../store/jobs/view';
import { circuitName, describeCircuits } from '../../store/live/circuit-words';
import { isRefusing, type ToolCircuits } from '../../store/live/circuits';
import type { RunningCall } from '../../store/live/running';
import { describeNoFailures, withNotVisible } from './no-failures';
import type { EndedJobs } from './recent-jobs';

/** Worst first. */
const STATUS_KINDS = [
  'circuit_open',
  'stuck',
  'failing',
  'silent',
  'slow',
  'alerting',
  'healthy',
  'idle',
] as const;
export type StatusKind = (typeof STATUS_KINDS)[number];

export const statusSchema = object({
  kind: z.enum(STATUS_KINDS),
  reason: text,
  badShare: maybeNumber.describe('The share of bad calls at the end of the range.'),
});
export type Status = z.infer<typeof statusSchema>;

/** The calls at the end of a range, and how long a time that is in words. */
export interface RecentCalls {
  tally: Tally;
  length: string;
}

export interface StatusInputs {
  /** The last five minutes. */
  recent: RecentCalls;
  /** Shorter periods, longest first: five minutes of healthy calls would hide the start of an incident. */
  latest: readonly RecentCalls[];
  /** The day before, to compare with. */
  usual: Tally;
  /** The jobs that ended in the last five minutes. */
  endedJobs: readonly EndedJobs[];
  connectFailures: number;
  alert: { summary: string } | null;
  circuits: readonly ToolCircuits[];
  running: readonly RunningCall[];
  jobs: readonly JobView[];
  liveInstances: number;
  /** Since the last heartbeat of a long-lived server that vanished. */
  silentForMs: number | null;
  /** Since the server's last span of any kind. */
  unseenForMs: number | null;
}

const FAILING_SHARE = 0.05;
const SPIKE = { share: 0.1, calls: 5 };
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
function describeFailures({ tally: recent, length }: RecentCalls, usual: Tally): string {
  const [main, ...others] = FAILURES.filter(([, count]) => count(recent) > 0).toSorted(
    (a, b) => b[1](recent) - a[1](recent),
  );
  if (!main) return describeNoFailures(recent, length);
  const [verb, count, of] = main;
  const also = others
    .map(([otherVerb, otherCount]) => `, ${formatCount(otherCount(recent))} ${otherVerb}`)
    .join('');
  const usually =
    of(usual) >= MIN_USUAL_CALLS
      ? `; usually ${formatRate(count(usual) / of(usual))}${also && ` ${verb}`}`
      : '';
  const seen = `${formatCount(count(recent))} of ${plural(callsIn(recent), 'call')} ${verb}${also} in ${length}`;
  return withNotVisible(seen + usually, recent);
}

const badShareOf = ({ tally }: EndedJobs): number => share(badIn(tally), callsIn(tally)) ?? 0;

/** "18 of 20 render jobs failed in 5 min". A job can fail though every call about it succeeds. */
function describeFailedJobs({ name, tally }: EndedJobs, length: string): string {
  const verbs = FAILURES.filter(([, count]) => count(tally) > 0).map(([verb]) =>
    verb.replace('lost', 'got lost'),
  );
  return `${formatCount(badIn(tally))} of ${plural(callsIn(tally), `${name} job`)} ${verbs.join(' or ')} in ${length}`;
}

function describeSlowdown({ tally: recent, length }: RecentCalls, usual: Tally): string | undefined {
  if (size(recent.finished) < MIN_SLOW_CALLS || size(usual.finished) < MIN_USUAL_CALLS) return undefined;
  const [{ ms: now, lowerBound }] = percentiles(recent, 95);
  const [{ ms: before }] = percentiles(usual, 95);
  if (now === null || before === null || now < 3 * before || now < before + SECOND) return undefined;
  return `p95 is ${lowerBound ? '≥ ' : ''}${formatDuration(now)} in the last ${length}; usually ${formatDuration(before)}`;
}

function describeStuck(stuck: readonly RunningCall[], longest: RunningCall): string {
  const quiet = `no progress for ${formatAge(longest.quietMs)}`;
  return stuck.length === 1
    ? `A call to ${longest.tool} has made ${quiet}`
    : `${stuck.length} calls are stuck; ${longest.tool} has made ${quiet}`;
}

function describeStalled(stalled: readonly JobView[], oldest: JobView): string {
  const count =
    stalled.length === 1
      ? `1 ${oldest.name} job is stalled`
      : `${stalled.length} jobs are stalled, ${oldest.name} longest`;
  return `${count}: ${oldest.note}`;
}

export function statusOf(inputs: StatusInputs): Status {
  const { recent, latest, usual, running, silentForMs, unseenForMs, liveInstances } = inputs;
  const badShare = share(badIn(recent.tally), callsIn(recent.tally));
  const status = (kind: StatusKind, reason: string): Status => ({ kind, reason, badShare });

  const [open, ...alsoOpen] = inputs.circuits.filter(isRefusing);
  if (open) {
    const more = alsoOpen.length > 0 ? ` (and ${plural(alsoOpen.length, 'other circuit')})` : '';
    return status(
      'circuit_open',
      `${circuitName(open)} is ${describeCircuits(open)}${more}${open.cause ? `: ${open.cause}` : ''}`,
    );
  }
  const stuck = running.filter((call) => call.stuck);
  if (stuck[0]) return status('stuck', describeStuck(stuck, stuck[0]));
  const stalled = inputs.jobs.filter((job) => job.marks.includes('stalled'));
  if (stalled[0]) return status('stuck', describeStalled(stalled, stalled[0]));

  const silence = silentForMs === null ? '' : `No heartbeat for ${formatAge(silentForMs)}, and no clean exit`;
  const failing =
    (badShare ?? 0) >= FAILING_SHARE
      ? recent
      : latest.find(({ tally }) => badIn(tally) >= Math.max(SPIKE.calls, SPIKE.share * callsIn(tally)));
  if (failing)
    return status('failing', [describeFailures(failing, usual), silence].filter(Boolean).join('. '));
  const [worstJobs] = inputs.endedJobs.toSorted((a, b) => badShareOf(b) - badShareOf(a));
  const failedJobs = worstJobs && badIn(worstJobs.tally) > 0 && describeFailedJobs(worstJobs, recent.length);
  if (failedJobs && badShareOf(worstJobs) >= FAILING_SHARE)
    return status('failing', [failedJobs, silence].filter(Boolean).join('. '));
  const { connectFailures } = inputs;
  if (connectFailures > FAILING_SHARE * callsIn(recent.tally))
    return status('failing', `${plural(connectFailures, 'attempt')} to connect failed in ${recent.length}`);
  if (silence) return status('silent', silence);
  const slowdown = [recent, ...latest].map((calls) => describeSlowdown(calls, usual)).find(Boolean);
  if (slowdown) return status('slow', slowdown);
  // An alert resolves only on proof of health, so it can still fire when the last minutes look fine.
  if (inputs.alert) return status('alerting', inputs.alert.summary);
  if (badShare !== null)
    return status('healthy', [describeFailures(recent, usual), failedJobs].filter(Boolean).join('; '));

  const { length } = recent;
  if (inputs.jobs.length > 0)
    return status('idle', `${plural(inputs.jobs.length, 'job')} open, no calls in ${length}`);
  if (running.length > 0)
    return status('idle', `${plural(running.length, 'call')} running, none finished in ${length}`);
  const seen = unseenForMs === null ? '' : `; last seen ${formatAge(unseenForMs)} ago`;
  return status(
    'idle',
    `No calls in ${length}${liveInstances > 0 ? `; ${plural(liveInstances, 'instance')} up` : seen}`,
  );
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
    a.name.localeCompare(b.name) ||
    a.environment.localeCompare(b.environment)
  );
}
