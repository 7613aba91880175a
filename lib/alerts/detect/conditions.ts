/** The rules that ask how things stand now: circuits, stuck calls, stalled jobs, silence and fixed thresholds. */
import { WHOLE_SERVER } from '../../../protocol/conventions';
import { formatAge, formatCount, formatDuration, formatRate, plural } from '../../model/format';
import { groupBy } from '../../model/group-by';
import { type Histogram, merge } from '../../model/histogram';
import { percentiles } from '../../model/stats';
import { MINUTE } from '../../model/time';
import { circuitName, describeCircuits } from '../../store/live/circuit-words';
import { isRefusing } from '../../store/live/circuits';
import type { RuleName, ServerRules, Threshold } from '../rules';
import { type Evidence, type Finding, FRESH_MS, type LiveState, type Scope, type Slice } from './evidence';
import { timeoutMeasure } from './measures';
import { neededSurprise, surprise } from './scan';

type Trouble = Pick<Finding, 'tool' | 'summary' | 'count' | 'of' | 'since'> &
  Partial<Pick<Finding, 'baseline' | 'scope'>>;

/** `unknown`: the trouble does not show, but neither does health. */
export interface Reading extends Pick<Finding, 'key' | 'rule' | 'severity'> {
  state: Trouble | 'healthy' | 'unknown';
}

const since = (scope: Scope | undefined, time: number): Slice[] =>
  scope?.slices.filter((slice) => slice.to > time) ?? [];
const sum = (slices: readonly Slice[], key: 'calls' | 'ok' | 'errors' | 'timeouts' | 'rejected'): number =>
  slices.reduce((total, slice) => total + slice[key], 0);

function openCircuits({ circuits }: LiveState, rules: ServerRules, now: number): Trouble | undefined {
  const { minCount, minRate } = rules.circuit_open;
  const open = circuits.find(
    (one) => isRefusing(one) && one.instances >= Math.max(minCount, minRate * one.ofInstances),
  );
  if (!open) return undefined;
  const summary = `${circuitName(open)} is ${describeCircuits(open)}${open.cause ? `: ${open.cause}` : ''}`;
  return {
    tool: open.tool === WHOLE_SERVER ? null : open.tool,
    summary,
    count: open.instances,
    of: open.ofInstances,
    since: now,
  };
}

/** A busy server always has a few calls that hang. They are a spike if too many of their contemporaries are among them. */
function stuckCalls(
  { scopes }: Evidence,
  { running }: LiveState,
  rules: ServerRules,
  now: number,
): Trouble | undefined {
  const { minCount, minRate } = rules.stuck_calls;
  const stuck = running.filter((call) => call.stuck).toSorted((a, b) => a.elapsedMs - b.elapsedMs);
  if (stuck.length < minCount) return undefined;
  const needed = neededSurprise(scopes[0]?.slices ?? [], now);
  for (const scope of scopes.toReversed().filter(({ kind }) => kind !== 'job')) {
    const own = stuck.filter((call) => call.tool === (scope.name ?? call.tool));
    const measure = timeoutMeasure(scope);
    const { rate, line } = measure.expect(measure.habit.count, measure.habit.of);
    for (let count = own.length; count >= minCount; count--) {
      const oldest = own[count - 1]!;
      const began = now - oldest.elapsedMs;
      // Calls that ended in the slice in which the trouble began may have come before it.
      const of =
        count +
        sum(
          scope.slices.filter((slice) => slice.from >= began),
          'ok',
        );
      if (count < Math.max(line, minRate) * of || surprise(count, of, rate) / measure.habit.clumping < needed)
        continue;
      const usual = oldest.usual ? `; p99 is ${formatDuration(oldest.usual.p99Ms)}` : '';
      const summary = `${plural(count, 'call')} ${count === 1 ? 'is' : 'are'} stuck; ${oldest.tool} has made no progress for ${formatAge(oldest.quietMs)}${usual}`;
      return { tool: oldest.tool, summary, count, of, since: began };
    }
  }
  return undefined;
}

function stalledJobs({ jobs }: LiveState, rules: ServerRules, now: number): Trouble | undefined {
  const { minCount, minRate } = rules.stalled_jobs;
  const running = jobs.filter((job) => job.declared || job.runningMs !== null);
  for (const [name, kind] of groupBy(running, (job) => job.name)) {
    const stalled = kind.filter((job) => job.marks.includes('stalled'));
    if (!stalled[0] || stalled.length < Math.max(minCount, minRate * kind.length)) continue;
    const summary = `${name}: ${formatCount(stalled.length)} of ${plural(kind.length, 'job')} stalled (${stalled[0].note})`;
    return {
      tool: name,
      summary,
      count: stalled.length,
      of: kind.length,
      since: now - (stalled[0].quietMs ?? 0),
    };
  }
  return undefined;
}

function silence({ silentSince }: LiveState, now: number): Trouble | undefined {
  if (silentSince === null) return undefined;
  const summary = `No heartbeat for ${formatAge(now - silentSince)}, and no clean exit`;
  return { tool: null, summary, count: 1, of: 1, since: silentSince };
}

export const watches = (threshold: Threshold, { kind, name }: Pick<Scope, 'kind' | 'name'>): boolean =>
  threshold.tool === undefined ? kind === 'server' : name?.toLowerCase() === threshold.tool.toLowerCase();

export const thresholdKey = ({ metric, above, windowMinutes, minCalls, tool }: Threshold): string =>
  ['threshold', metric, above, windowMinutes, minCalls, tool ?? ''].join(' ');

function readThreshold({ scopes, notBefore }: Evidence, threshold: Threshold, now: number): Reading['state'] {
  const { metric, above, windowMinutes, minCalls } = threshold;
  const scope = scopes.find((one) => watches(threshold, one));
  const slices = since(scope, now - windowMinutes * MINUTE).filter((slice) => slice.from >= notBefore);
  const of = sum(slices, 'calls');
  if (!scope || of < minCalls || (slices[0]?.to ?? 0) <= now - FRESH_MS) return 'unknown';

  const noun = scope.kind === 'job' ? 'job' : 'call';
  const trouble = (count: number, what: string): Trouble => ({
    scope: { kind: scope.kind, name: scope.name },
    tool: scope.name,
    summary: `${scope.name === null ? '' : `${scope.name}: `}${what}`,
    count,
    of,
    since: slices.at(-1)?.from ?? now,
  });
  if (metric === 'timeout_rate' || metric === 'error_rate') {
    const count = sum(slices, metric === 'timeout_rate' ? 'timeouts' : 'errors');
    // As on the pages, a rate is of the calls that ran.
    const ran = of - sum(slices, 'rejected');
    if (count <= above * ran) return ran >= minCalls ? 'healthy' : 'unknown';
    const verb = metric === 'timeout_rate' ? 'timed out' : 'failed';
    return trouble(
      count,
      `${formatCount(count)} of ${plural(ran, noun)} ${verb} in ${windowMinutes} min, over the threshold of ${formatRate(above)}`,
    );
  }
  const all = (key: 'finished' | 'timedOut'): Histogram =>
    slices.reduce((total, slice) => merge(total, slice[key]), new Map() as Histogram);
  const [{ ms, lowerBound }] = percentiles(
    { finished: all('finished'), timedOut: all('timedOut') },
    Number(metric.slice(1)),
  );
  if (ms === null || ms <= above) return ms === null || lowerBound ? 'unknown' : 'healthy';
  const value = `${lowerBound ? '≥ ' : ''}${formatDuration(ms)}`;
  return trouble(
    of,
    `${metric} of ${plural(of, noun)} is ${value} in ${windowMinutes} min, over the threshold of ${formatDuration(above)}`,
  );
}

export function readConditions(
  evidence: Evidence,
  rules: ServerRules,
  last: readonly Finding[],
  now: number,
): Reading[] {
  const readings = rules.thresholds.map((threshold): Reading => ({
    key: thresholdKey(threshold),
    rule: 'threshold',
    severity: threshold.severity,
    state: readThreshold(evidence, threshold, now),
  }));
  const { live } = evidence;
  if (!live) return readings;

  const answers = (rule: RuleName): boolean => {
    const finding = last.find(({ key }) => key === rule);
    // Other tools' successes say nothing of the one that hangs.
    const own =
      rule === 'stuck_calls'
        ? evidence.scopes.find(({ kind, name }) => kind === 'tool' && name === finding?.tool)
        : evidence.scopes[0];
    return own?.slices.some((slice) => slice.ok > 0 && slice.from >= (finding?.seenAt ?? now)) ?? false;
  };
  const reports = live.reporting;
  const circuitsKnown = live.circuits.every(({ state }) => state !== 'unknown');
  const states = {
    circuit_open:
      openCircuits(live, rules, now) ??
      (((reports || live.circuits.length > 0) && circuitsKnown) || answers('circuit_open')),
    // Stuck calls also vanish when their callers give up, or their process dies.
    stuck_calls: stuckCalls(evidence, live, rules, now) ?? answers('stuck_calls'),
    stalled_jobs: stalledJobs(live, rules, now) ?? (reports || answers('stalled_jobs')),
    server_silent: silence(live, now) ?? (reports || answers('server_silent')),
  };
  for (const [rule, state] of Object.entries(states) as [keyof typeof states, Trouble | boolean][]) {
    const { enabled, severity } = rules[rule];
    if (enabled)
      readings.push({ key: rule, rule, severity, state: state === true ? 'healthy' : state || 'unknown' });
  }
  return readings;
}
