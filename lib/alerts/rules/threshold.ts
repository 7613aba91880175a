import { z } from 'zod';
import { formatCount, formatDuration, formatRate, plural } from '../../model/format';
import { type Histogram, merge } from '../../model/histogram';
import { choice, field, flag, InputError, number, text } from '../../model/input';
import { percentiles } from '../../model/stats';
import { MINUTE } from '../../model/time';
import type { Reading } from '../detect/condition';
import { onsetOf } from '../detect/edges';
import {
  allCalls,
  type Count,
  type Finding,
  FRESH_MS,
  MAX_WINDOW_MS,
  type Round,
  type Scope,
  type Slice,
  slowerThan,
  sum,
} from '../detect/evidence';
import type { BadCalls, CommonSettings, Rule, RuleSettings } from '../detect/rule';
import { SEVERITIES } from '../detect/severity';
import { count, readAmount, SEVERITY_OPTIONS } from '../detect/tuning';

const METRIC_LABELS = {
  timeout_rate: 'Timeout rate',
  error_rate: 'Error rate',
  p50: 'p50',
  p95: 'p95',
  p99: 'p99',
};
// Under its minimum of calls, a threshold needs this many to see a recovery, where there are that many.
const QUIET_CALLS = 3;
const METRICS = Object.keys(METRIC_LABELS);
const AMOUNTS = {
  share: { unit: 'share', placeholder: 'Such as 2%' },
  duration: { unit: 'duration', placeholder: 'Such as 1.5 s' },
} as const;

const stored = z.object({
  metric: z.enum(METRICS),
  /** A share from 0 to 1, or milliseconds. */
  above: z.number(),
  windowMinutes: z.number(),
  minCalls: z.number(),
  /** One tool or kind of job, in place of the whole server. */
  tool: z.string().optional(),
});
type Threshold = CommonSettings & z.infer<typeof stored>;

const unitOf = (metric: string): keyof typeof AMOUNTS => (metric.endsWith('_rate') ? 'share' : 'duration');

const settings: RuleSettings<Threshold> = {
  defaults: null,
  input: {
    enabled: field(flag.default(true)),
    severity: field(choice(SEVERITIES).default('critical')),
    metric: field(choice(METRICS)),
    above: field(z.unknown()),
    windowMinutes: field(number(z.number().int().min(1).max(30)).default(5)),
    minCalls: field(count.default(20)),
    tool: field(text(200).optional()),
  },
  finish(parsed, at) {
    const above = readAmount(parsed.above, unitOf(parsed.metric));
    if (typeof above === 'object') throw new InputError([...at, 'above'], above.problem);
    return { ...parsed, above };
  },
  stored: stored.shape,
  fields: [
    { name: 'metric', label: 'Figure', options: METRIC_LABELS },
    {
      name: 'above',
      label: 'Above',
      required: true,
      varies: {
        with: 'metric',
        cases: Object.fromEntries(METRICS.map((one) => [one, AMOUNTS[unitOf(one)]])),
      },
    },
    { name: 'windowMinutes', label: 'Window in minutes', inputMode: 'numeric', placeholder: '5' },
    { name: 'minCalls', label: 'Fewest calls in the window', inputMode: 'numeric', placeholder: '20' },
    { name: 'tool', label: 'Tool or job', placeholder: 'The whole server' },
    { name: 'severity', label: 'Severity', options: SEVERITY_OPTIONS },
    {
      name: 'enabled',
      label: 'State',
      options: { true: 'On', false: 'Off' },
      hint: 'Off also spares these servers a broader threshold on this figure',
    },
  ],
  phrases: {
    metric: '#',
    tool: 'of #',
    above: 'above #',
    windowMinutes: 'over # min',
    minCalls: 'and at least # calls',
  },
};

const watches = ({ kind, name }: Pick<Scope, 'kind' | 'name'>, { tool }: Threshold): boolean =>
  tool === undefined ? kind === 'server' : name?.toLowerCase() === tool.toLowerCase();

/** As on the pages, a rate is a share of the calls that ran. */
const callsThatRan = (slice: Slice): number => slice.calls - slice.rejected;

/** How the calls in these slices stand against the limit, however few they are. */
function measure(scope: Scope, slices: readonly Slice[], limit: Threshold, now: number): Reading {
  const { metric, above, windowMinutes } = limit;
  const of = sum(slices, allCalls);
  const noun = scope.kind === 'job' ? 'job' : 'call';
  const trouble = (bad: number, what: string, shownLimit: string, excess: Count): Reading => ({
    scope: { kind: scope.kind, name: scope.name },
    tool: scope.name,
    summary: `${scope.name === null ? '' : `${scope.name}: `}${what} in ${windowMinutes} min, over the threshold of ${shownLimit}`,
    count: bad,
    of,
    since: onsetOf(slices, excess) ?? slices.at(-1)?.from ?? now,
    ...(unitOf(metric) === 'duration' && { slowMs: above }),
  });
  if (unitOf(metric) === 'share') {
    const [key, verb] =
      metric === 'timeout_rate' ? (['timeouts', 'timed out'] as const) : (['errors', 'failed'] as const);
    const bad = sum(slices, (slice) => slice[key]);
    const ran = sum(slices, callsThatRan);
    if (bad <= above * ran) return ran > 0 ? 'healthy' : 'unknown';
    const excess: Count = (slice) => slice[key] - above * callsThatRan(slice);
    return trouble(bad, `${formatCount(bad)} of ${plural(ran, noun)} ${verb}`, formatRate(above), excess);
  }
  const all = (key: 'finished' | 'timedOut'): Histogram =>
    slices.reduce((total, slice) => merge(total, slice[key]), new Map() as Histogram);
  const percent = Number(metric.slice(1));
  const [{ ms, lowerBound }] = percentiles({ finished: all('finished'), timedOut: all('timedOut') }, percent);
  if (ms === null || ms <= above) return ms === null || lowerBound ? 'unknown' : 'healthy';
  const value = `${lowerBound ? '≥ ' : ''}${formatDuration(ms)}`;
  const [slow, slowTimeouts] = [slowerThan(above), slowerThan(above, 'timedOut')];
  const excess: Count = (slice) =>
    slow(slice) + slowTimeouts(slice) - (1 - percent / 100) * (slice.ok + slice.timeouts);
  return trouble(of, `${metric} of ${plural(of, noun)} is ${value}`, formatDuration(above), excess);
}

/**
 * Too few calls cannot fire a threshold, but they can show that it is met again. They must have gone on since the
 * limit was last passed, or a server that fell silent would resolve on the luck of its last calls.
 */
function readWhileQuiet(
  scope: Scope,
  window: readonly Slice[],
  limit: Threshold,
  last: Finding,
  now: number,
): Reading {
  const since = scope.slices.filter(({ to }) => to > (last.seenAt ?? Infinity));
  if (sum(since, callsThatRan) === 0) return 'unknown';
  let length = window.length;
  while (length < since.length && sum(since.slice(0, length), callsThatRan) < QUIET_CALLS) length++;
  return measure(scope, scope.slices.slice(0, length), limit, now) === 'healthy' ? 'healthy' : 'unknown';
}

/** Whether Tailwatch has listened for as long as any window reaches, and heard of no call. */
function isIdle(scope: Scope | undefined, last: Finding, heardSince: number, now: number): boolean {
  const from = now - MAX_WINDOW_MS;
  const recent = scope?.slices.filter(({ to }) => to > from) ?? [];
  return Math.max(last.seenAt ?? last.firedAt, heardSince) <= from && sum(recent, allCalls) === 0;
}

function read(
  { evidence: { scopes, notBefore, heardSince = 0 }, now }: Round,
  limit: Threshold,
  last: Finding | undefined,
): Reading {
  const { windowMinutes, minCalls } = limit;
  const scope = scopes.find((one) => watches(one, limit));
  if (last && isIdle(scope, last, heardSince, now)) return 'idle';
  if (!scope) return 'unknown';
  const window = scope.slices.filter(
    ({ from, to }) => to > now - windowMinutes * MINUTE && from >= notBefore,
  );
  const isEnough = sum(window, allCalls) >= minCalls && (window[0]?.to ?? 0) > now - FRESH_MS;
  if (isEnough) return measure(scope, window, limit, now);
  return last ? readWhileQuiet(scope, window, limit, last, now) : 'unknown';
}

/** A finding's key names its metric. */
function badCallsOf({ key }: Finding): BadCalls[] {
  const [, metric] = key.split(' ');
  if (metric === 'error_rate') return ['errors'];
  return metric === 'timeout_rate' ? ['timeouts'] : ['slow', 'timeouts'];
}

export const threshold: Rule<Threshold> = {
  name: 'threshold',
  label: 'Fixed threshold',
  description: 'A rate or a percentile passes a limit that you set, whatever is usual.',
  rank: 80,
  settings,
  // A limit can be passed without a single bad call, so no sign of trouble is waited for.
  looksAt: {
    server: ({ isFullRound }) => isFullRound,
    series: (series, _live, limit) => watches(series, limit),
    baselines: null,
  },
  keyOf: ({ metric, above, windowMinutes, minCalls, tool }) =>
    ['threshold', metric, above, windowMinutes, minCalls, tool ?? ''].join(' '),
  subjectOf: ({ metric, tool = '' }) => `${metric} ${tool.toLowerCase()}`,
  read,
  replay: { series: watches },
  symptom: { shows: badCallsOf, ownToolOnly: true },
  distortsCalls: true,
};
