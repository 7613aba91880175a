/** The timeout, error and latency rules. */
import { formatAge, formatCount, formatDuration, formatRate, plural } from '../../model/format';
import { binOf } from '../../model/histogram';
import { SECOND } from '../../model/time';
import type { ServerRules } from '../rules';
import { LEAST_SLOW_MS } from './baseline';
import { countAbove, type Evidence, type Finding, FRESH_MS, type Scope, type Slice } from './evidence';
import { errorMeasure, latencyMeasure, slowMsFor, timeoutMeasure } from './measures';
import {
  findOngoingSpike,
  findSpike,
  type Measure,
  neededSurprise,
  recoveredSince,
  type Spike,
} from './scan';

export const SPIKE_RULES = ['timeout_spike', 'error_spike', 'latency_spike'] as const;
export type SpikeRule = (typeof SPIKE_RULES)[number];

// The server's own timeout test spends most of the false pages that are allowed. Each further test gets less.
const EXTRA_SURPRISE = { tool: 2, timeout_spike: 0, error_spike: 4, latency_spike: 4 };
const LEAST_SLOW_BIN = binOf(LEAST_SLOW_MS);
const BURSTY = { clumping: 1.1, blips: 2 };
const CHRONIC = { rate: 0.02, unknownBelowCalls: 30 };

const keyOf = (rule: SpikeRule, { kind, name }: Scope): string => `${rule} ${kind} ${name ?? ''}`;

const HABITS = { timeout_spike: 'bad', error_spike: 'errors', latency_spike: 'slow' } as const;
/** On a quiet server bursts are too small to measure, but they show as pages that were over at once. */
const isBursty = (rule: SpikeRule, scope: Scope, { scopes, blips }: Evidence): boolean =>
  [scope, scopes[0] ?? scope].some(({ baseline }) => baseline[HABITS[rule]].clumping > BURSTY.clumping) ||
  blips.filter((blip) => blip === rule).length >= BURSTY.blips;

/** Whether some window has enough trouble to be worth a baseline and a test. */
export function isSuspect(
  rule: SpikeRule,
  { slices, kind, wait }: Omit<Scope, 'baseline'>,
  rules: ServerRules,
  now: number,
): boolean {
  const { enabled, minCount, minRate } = rules[rule];
  // A server's latency moves with the mix of its tools, and a wait's is chosen.
  if (!enabled || (rule === 'latency_spike' && (kind === 'server' || wait))) return false;
  let count = 0;
  let of = 0;
  for (const slice of slices) {
    if (count === 0 && slice.to <= now - FRESH_MS) return false;
    count +=
      rule === 'timeout_spike'
        ? slice.bad
        : rule === 'error_spike'
          ? slice.errors
          : countAbove(slice.finished, LEAST_SLOW_BIN);
    of += rule === 'latency_spike' ? slice.ok : slice.calls;
    if (count >= minCount && count >= minRate * of) return true;
  }
  return false;
}

const isChronic = ({ kind, baseline: { errors } }: Scope): boolean =>
  kind === 'tool' && (errors.of < CHRONIC.unknownBelowCalls || errors.count >= CHRONIC.rate * errors.of);

/**
 * The server without its tools that fail by habit: more calls to one of those are no spike. This finds an outage
 * that is spread thinly over many tools.
 */
function withoutChronicTools(server: Scope, scopes: readonly Scope[]): Scope {
  const slices = server.slices.map((slice) => ({ ...slice }));
  const errors = { ...server.baseline.errors };
  for (const tool of scopes.filter(isChronic)) {
    errors.count = Math.max(0, errors.count - tool.baseline.errors.count);
    errors.of = Math.max(errors.count, errors.of - tool.baseline.errors.of);
    let at = 0;
    for (const own of tool.slices) {
      while ((slices[at]?.from ?? -Infinity) > own.from) at++;
      const slice = slices[at];
      if (slice?.from !== own.from) continue;
      slice.errors -= own.errors;
      slice.calls -= own.calls;
      slice.ok -= own.ok;
    }
  }
  return { ...server, slices, baseline: { ...server.baseline, errors } };
}

const sumSince = (scope: Scope, since: number, count: (slice: Slice) => number): number =>
  scope.slices.reduce((sum, slice) => (slice.from >= since ? sum + count(slice) : sum), 0);

function culpritOf(scopes: readonly Scope[], measure: Measure, spike: Spike): string | null {
  const blame = (scope: Scope): number => sumSince(scope, spike.since, (slice) => measure.count(slice));
  return scopes.find((scope) => scope.kind === 'tool' && blame(scope) > spike.count / 2)?.name ?? null;
}

/** "search: 14 of 52 calls timed out in 5 min; usually 0.4%" */
function summarise(
  rule: SpikeRule,
  scope: Scope,
  tool: string | null,
  spike: Spike,
  slowMs: number,
  now: number,
): string {
  const [timeouts, rejected] = [
    sumSince(scope, spike.since, (slice) => slice.timeouts),
    sumSince(scope, spike.since, (slice) => slice.rejected),
  ];
  const fates = [
    timeouts > 0 && 'timed out',
    rejected > 0 && 'were refused',
    timeouts + rejected < spike.count && 'were cut off',
  ];
  const verb = {
    timeout_spike: fates.filter(Boolean).join(' or '),
    error_spike: 'failed',
    latency_spike: `took over ${formatDuration(slowMs)}`,
  }[rule];
  const counts = `${formatCount(spike.count)} of ${plural(spike.of, scope.kind === 'job' ? 'job' : 'call')}`;
  const window = formatAge(Math.max(SECOND, now - spike.since));
  const mostly = scope.kind === 'server' && tool ? `, mostly ${tool}` : '';
  const usually = spike.baseline === null ? '' : `; usually ${formatRate(spike.baseline)}`;
  return `${scope.name === null ? '' : `${scope.name}: `}${counts} ${verb} in ${window}${mostly}${usually}`;
}

function measureFor(rule: SpikeRule, scope: Scope, slowMs: number): Measure {
  if (rule === 'latency_spike') return latencyMeasure(scope, slowMs);
  return rule === 'timeout_spike' ? timeoutMeasure(scope) : errorMeasure(scope);
}

/** The findings that are new or have changed. */
export function judgeSpikes(
  evidence: Evidence,
  rules: ServerRules,
  findings: readonly Finding[],
  now: number,
): Finding[] {
  const { scopes } = evidence;
  const changed: Finding[] = [];
  let needed: number | undefined;
  for (const scope of scopes) {
    for (const rule of SPIKE_RULES) {
      const last = findings.length > 0 ? findings.find(({ key }) => key === keyOf(rule, scope)) : undefined;
      const open = last?.clearedAt === undefined ? last : undefined;
      const suspect = isSuspect(rule, scope, rules, now);
      const slowMs = rule === 'latency_spike' && (open || suspect) ? (open?.slowMs ?? slowMsFor(scope)) : 0;
      if ((!open && !suspect) || slowMs === null) continue;

      const isPooled = rule === 'error_spike' && scope.kind === 'server';
      const tested = isPooled ? withoutChronicTools(scope, scopes) : scope;
      const measure = measureFor(rule, tested, slowMs);
      const healthySince =
        open && recoveredSince(tested.slices, measure, { ...open, line: open.line ?? 0 }, now);
      if (open && healthySince !== undefined) changed.push({ ...open, healthySince, clearedAt: now });
      if (!suspect || healthySince !== undefined) continue;

      needed ??= neededSurprise(scopes[0]?.slices ?? [], now);
      const spike = (open ? findSpike : findOngoingSpike)(tested.slices, measure, rules[rule], {
        needed: needed + EXTRA_SURPRISE[rule] + (scope.kind === 'tool' ? EXTRA_SURPRISE.tool : 0),
        bursty: isBursty(rule, scope, evidence),
        // Only the tools that failed in the last two minutes are known here, and so could be left out.
        notBefore: Math.max(evidence.notBefore, last?.clearedAt ?? 0, isPooled ? now - FRESH_MS : 0),
        now,
      });
      if (!spike || spike.count <= (open?.count ?? 0)) continue;

      // The baseline stays as it was when the trouble began.
      const kept = { ...spike, ...(open && { baseline: open.baseline, line: open.line ?? spike.line }) };
      const tool =
        scope.name ?? culpritOf(isPooled ? scopes.filter((one) => !isChronic(one)) : scopes, measure, spike);
      changed.push({
        key: keyOf(rule, scope),
        rule,
        severity: rules[rule].severity,
        scope: { kind: scope.kind, name: scope.name },
        tool,
        summary: summarise(rule, scope, tool, kept, slowMs, now),
        ...kept,
        ...(slowMs > 0 && { slowMs }),
        since: Math.min(open?.since ?? Infinity, spike.since),
        firedAt: open?.firedAt ?? now,
      });
    }
  }
  return changed;
}
