/** What the rules are given and what they return. They read nothing themselves, so a replay can run them too. */
import type { Outcome } from '../../../protocol/conventions';
import { binOf, type Bins } from '../../model/histogram';
import { isContentMethod } from '../../model/methods';
import { callsIn, type OutcomeCounts, timeoutsIn } from '../../model/stats';
import { MINUTE, type Range } from '../../model/time';
import type { LiveState } from '../../store/live/live-state';
import type { Burn } from '../objectives/burn';
import type { Severity } from './severity';

export const EVALUATE_EVERY_MS = 2_500;
/** How far back a spike can begin. What is older belongs to the baseline. */
export const MAX_WINDOW_MS = 30 * MINUTE;
/** On a quiet tool a window reaches back further, up to a day, until it holds this many calls. */
export const MIN_WINDOW_CALLS = 20;
/** A spike needs a bad call as new as this, so that old spans page no one. */
export const FRESH_MS = 2 * MINUTE;

/** The calls that ended in a stretch of time. */
export interface Slice {
  from: number;
  to: number;
  /** Calls that the caller cancelled or got wrong are left out. */
  calls: number;
  ok: number;
  errors: number;
  /** Calls with bad arguments or an unknown name. They are not among `calls`. */
  callerErrors: number;
  timeouts: number;
  rejected: number;
  disconnected: number;
  lost: number;
  /** Timeouts, and calls that were disconnected, lost or refused. */
  bad: number;
  finished: Bins;
  timedOut: Bins;
}

export function sliceOf(
  from: number,
  width: number,
  tally: OutcomeCounts & Pick<Slice, 'finished' | 'timedOut'>,
): Slice {
  const { ok, error: errors, rejected, disconnected, lost, finished, timedOut } = tally;
  const timeouts = timeoutsIn(tally);
  const bad = timeouts + disconnected + lost + rejected;
  const calls = callsIn(tally) - tally.caller_error - tally.cancelled;
  return {
    from,
    to: from + width,
    calls,
    ok,
    errors,
    callerErrors: tally.caller_error,
    timeouts,
    rejected,
    disconnected,
    lost,
    bad,
    finished,
    timedOut,
  };
}

export type Count = (slice: Slice) => number;

export const allCalls: Count = (slice) => slice.calls;
export const successes: Count = (slice) => slice.ok;

/** Counts the successes, or the timeouts, that took longer. */
export function slowerThan(ms: number, among: 'finished' | 'timedOut' = 'finished'): Count {
  const edge = binOf(ms);
  let total = 0;
  // The callback is made once, since every slice of every tool is counted in each round.
  const add = (count: number, bin: number): unknown => bin > edge && (total += count);
  return (slice) => {
    total = 0;
    slice[among].forEach(add);
    return total;
  };
}

export const sum = (slices: readonly Slice[], count: Count): number =>
  slices.reduce((total, slice) => total + count(slice), 0);

/** How many calls were bad in the last day, of how many, outside incidents. */
export interface UsualRate {
  count: number;
  of: number;
  /** How many times more the count varies than it would if calls failed independently. At least 1. */
  dispersion: number;
  /** Present if bad calls come in bursts: how long a typical one lasts, if it takes every call. */
  burstMs?: number;
  /** For a rate of slow calls, the duration above which they counted. */
  slowMs?: number;
}

/** A scope's usual rates, by the name of the rule that learned them. */
export type Baseline = Readonly<Record<string, UsualRate>>;

/** A scope's newest calls, counted by who made them and which version answered. */
export interface CallerSample {
  groups: readonly {
    at: number;
    client: string | null;
    version: string | null;
    outcome: Outcome;
    count: number;
  }[];
  /** There were more calls than a sample holds. */
  isCut: boolean;
}

/** A whole server's tools, one tool, one kind of job, or a method other than `tools/call`. */
export interface Scope {
  kind: 'server' | 'tool' | 'job' | 'method';
  name: string | null;
  /** The tool waits for a job, and so is slow on purpose. */
  wait: boolean;
  /** Newest first, without those of past incidents. */
  slices: Slice[];
  baseline: Baseline;
  /** Present if a rule `needs` it. */
  callers?: CallerSample;
}

/** The scopes whose calls show the server at work, as opposed to merely up. */
export const workScopes = (scopes: readonly Scope[]): Scope[] =>
  scopes.filter((scope, at) => at === 0 || isContentMethod(scope));

/** The time for which one instance reported. */
export interface Lifetime extends Range {
  /** It served HTTP, and was meant to stay up. */
  isLongLived: boolean;
  isStdio: boolean;
  /** It ended cleanly, or was told to. */
  hasStopped: boolean;
}

/** How a server's calls have usually gone on from some time of day. */
export interface UsualTraffic {
  perMinute: number;
  /** The longest that it usually goes without a call. */
  pauseMs: number;
  /** On how many earlier days calls were flowing at that time. */
  days: number;
  knowsWeek: boolean;
}

/** The calls of a server that has had none for a while. Requests for resources and prompts count too. */
export interface Traffic {
  lastCallAt: number;
  /** The rate up to the last call. */
  perMinute: number;
  /** How many there were in the last five minutes of them. */
  lastCalls: number;
  /** Present if that rate was steady, and usually goes on. */
  usual?: UsualTraffic;
}

export type LiveEvidence = Omit<LiveState, 'counts' | 'lastingHeardAt'>;

export const NO_LIVE_STATE: LiveEvidence = {
  circuits: [],
  running: [],
  jobs: [],
  liveInstances: 0,
  reporting: false,
  silentSince: null,
  stoppedAt: null,
};

export interface Evidence {
  /** The whole server comes first. A tool or kind of job is here only if some rule looks at it. */
  scopes: readonly Scope[];
  /** When the last incident was resolved. Nothing from before then can fire again. */
  notBefore: number;
  /** For each brief incident of the last month, the rule that opened it. */
  briefIncidents: readonly string[];
  /** Absent in the simulation, and in the replay of a rule that does not rebuild it. */
  live?: LiveEvidence;
  /** When someone last resolved one of the server's alerts by hand. */
  dismissedAt?: number;
  /** Since when Tailwatch could have heard the server. Silence before that proves nothing. */
  heardSince?: number;
  traffic?: Traffic;
  /** Present on the one server whose alert stands for all that fell silent with it. */
  silentTogether?: {
    servers: string[];
    since: number;
    /** None of them sends heartbeats or has a week of history, so this may be their first weekend. */
    isDoubtful: boolean;
  };
  /** Another server's alert tells of this one's silence. */
  isInSharedAlert?: boolean;
  /** The server's objectives, and how fast each is burning. */
  burns?: readonly Burn[];
  /** The last day's deploys, oldest first. They come with a scope's `callers`. */
  deploys?: readonly { at: number; version: string }[];
  /** The last week's instances, and the incidents of that time. Present if a rule `needs` them. */
  uptime?: { lifetimes: readonly Lifetime[]; incidents: readonly Range[] };
}

/** One evaluation of one server. */
export interface Round {
  evidence: Evidence;
  /** The findings of the server's firing alert, cleared ones included. */
  findings: readonly Finding[];
  now: number;
  /** Kept by `neededSurprise`, so that it is worked out once for all rules. */
  surpriseNeeded?: number;
}

/** What one rule found wrong with one scope. Findings are stored as JSON with their alert. */
export interface Finding {
  /** The same for as long as it is the same rule about the same thing. */
  key: string;
  rule: string;
  severity: Severity;
  scope: Pick<Scope, 'kind' | 'name'>;
  /** The tool or kind of job that is most to blame. */
  tool: string | null;
  summary: string;
  count: number;
  of: number;
  /** The usual share, where the rule has one. */
  baseline: number | null;
  /** When the trouble began, as far as the calls tell. */
  since: number;
  firedAt: number;
  /** The share that counted as a spike, and the duration that counted as slow. */
  line?: number;
  slowMs?: number;
  /** The time of the deploy that the summary names. */
  deployedAt?: number;
  /** The key of the objective that is burning. */
  objective?: string;
  /** The servers that the finding stands for, if it is about more than its own. */
  servers?: string[];
  /** When the rule last saw the trouble. */
  seenAt?: number;
  /** Since when the evidence has been healthy. */
  healthySince?: number;
  clearedAt?: number;
  /** Why it cleared, if nobody saw the trouble end. */
  cutShort?: 'rule_changed' | 'no_calls';
  /** Its rule's severity, if the rule gave this finding another. */
  ruleSeverity?: Severity;
}

export const isOpen = (finding: Finding): boolean => finding.clearedAt === undefined;
