import { z } from 'zod';
import { formatCount, formatDuration, formatRate, plural } from '../../model/format';
import { type Histogram, merge } from '../../model/histogram';
import { choice, field, flag, InputError, number, text } from '../../model/input';
import { percentiles } from '../../model/stats';
import { MINUTE } from '../../model/time';
import type { Reading } from '../detect/condition';
import { allCalls, FRESH_MS, type Round, type Scope, sum } from '../detect/evidence';
import type { CommonSettings, Rule, RuleSettings } from '../detect/rule';
import { SEVERITIES } from '../detect/severity';
import { AMOUNT_ERRORS, count, parseAmount, SEVERITY_OPTIONS } from '../detect/tuning';

const METRIC_LABELS = {
  timeout_rate: 'Timeout rate',
  error_rate: 'Error rate',
  p50: 'p50',
  p95: 'p95',
  p99: 'p99',
};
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
    const unit = unitOf(parsed.metric);
    const above = parseAmount(parsed.above, unit);
    if (above === undefined) throw new InputError([...at, 'above'], AMOUNT_ERRORS[unit]);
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
    { name: 'windowMinutes', label: 'Over minutes', inputMode: 'numeric', placeholder: '5' },
    { name: 'minCalls', label: 'Of at least calls', inputMode: 'numeric', placeholder: '20' },
    { name: 'tool', label: 'Tool or job', placeholder: 'The whole server' },
    { name: 'severity', label: 'Severity', options: SEVERITY_OPTIONS },
    { name: 'enabled', label: 'State', options: { true: 'On', false: 'Off' } },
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

function read({ evidence: { scopes, notBefore }, now }: Round, limit: Threshold): Reading {
  const { metric, above, windowMinutes, minCalls } = limit;
  const scope = scopes.find((one) => watches(one, limit));
  if (!scope) return 'unknown';
  const slices = scope.slices.filter(
    ({ from, to }) => to > now - windowMinutes * MINUTE && from >= notBefore,
  );
  const of = sum(slices, allCalls);
  if (of < minCalls || (slices[0]?.to ?? 0) <= now - FRESH_MS) return 'unknown';

  const noun = scope.kind === 'job' ? 'job' : 'call';
  const trouble = (bad: number, what: string, shownLimit: string): Reading => ({
    scope: { kind: scope.kind, name: scope.name },
    tool: scope.name,
    summary: `${scope.name === null ? '' : `${scope.name}: `}${what} in ${windowMinutes} min, over the threshold of ${shownLimit}`,
    count: bad,
    of,
    since: slices.at(-1)?.from ?? now,
  });
  if (unitOf(metric) === 'share') {
    const [key, verb] =
      metric === 'timeout_rate' ? (['timeouts', 'timed out'] as const) : (['errors', 'failed'] as const);
    const bad = sum(slices, (slice) => slice[key]);
    // As on the pages, a rate is a share of the calls that ran.
    const ran = of - sum(slices, (slice) => slice.rejected);
    if (bad <= above * ran) return ran >= minCalls ? 'healthy' : 'unknown';
    return trouble(bad, `${formatCount(bad)} of ${plural(ran, noun)} ${verb}`, formatRate(above));
  }
  const all = (key: 'finished' | 'timedOut'): Histogram =>
    slices.reduce((total, slice) => merge(total, slice[key]), new Map() as Histogram);
  const [{ ms, lowerBound }] = percentiles(
    { finished: all('finished'), timedOut: all('timedOut') },
    Number(metric.slice(1)),
  );
  if (ms === null || ms <= above) return ms === null || lowerBound ? 'unknown' : 'healthy';
  const value = `${lowerBound ? '≥ ' : ''}${formatDuration(ms)}`;
  return trouble(of, `${metric} of ${plural(of, noun)} is ${value}`, formatDuration(above));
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
  read,
  replay: { series: watches },
  symptom: { shows: ['unanswered', 'errors'] },
  distortsCalls: true,
};
