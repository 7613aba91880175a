/** What the rules share that compare a recent share of bad calls with the usual one. */
import type { SQL } from 'drizzle-orm';
import { formatAge, formatCount, formatRate, plural } from '../../model/format';
import { SECOND, TICK_MS } from '../../model/time';
import { usualRate } from './baseline';
import { earlierStart, endOf } from './edges';
import {
  type Count,
  type Finding,
  FRESH_MS,
  isOpen,
  MAX_WINDOW_MS,
  MIN_WINDOW_CALLS,
  type Round,
  type Scope,
  type Slice,
  sum,
} from './evidence';
import type { Rule } from './rule';
import {
  type Bursts,
  findOngoingSpike,
  findSpike,
  type Measure,
  neededSurprise,
  recoveredSince,
  type Spike,
} from './scan';
import type { Tuning } from './tuning';

// The timeout test of the whole server spends most of the false pages that are allowed, so a tool's test is stricter.
const EXTRA_SURPRISE_OF_TOOL = 2;
// A finding that is merely seen again is stored only this often.
const NOTE_SEEN_MS = 10 * SECOND;
// Bad calls at this many times their usual rate are the tail of a spike.
const TAIL_RATIO = 5;
// So many brief incidents in a month show that a server has bursts, and that they are too long to pass for one moment.
const BRIEF_INCIDENTS = { bursty: 2, long: 5 };

/** How one scope is tested in one round. */
interface SpikeTest {
  measure: Measure;
  /** What the bad calls did, such as "timed out". */
  verb(spike: Spike): string;
  /** The slices to test, in place of the scope's own. */
  slices?: readonly Slice[];
  /** A spike can begin no earlier than this. */
  notBefore?: number;
  /** Whether a spike of the whole server may be blamed on this tool. */
  canBlame?(tool: Scope): boolean;
  slowMs?: number;
}

interface SpikeDefinition {
  name: string;
  /** Selects the rows of `tick_rollups` that may hold a bad call. */
  ticks: SQL;
  /** The calls that may be bad, and the calls that they are a share of. Both are known without a baseline. */
  count: Count;
  of: Count;
  /** How much more surprising than a timeout spike this one must be, so that false pages stay rare overall. */
  extraSurprise: number;
  /** What the rule watches. The default is everything but methods. */
  series?: (series: Pick<Scope, 'kind' | 'name'>) => boolean;
  skips?(scope: Scope): boolean;
  /** A baseline brings a few older calls with it. With this set, one bad call to a quiet scope asks for them. */
  looksBackWhenQuiet?: boolean;
  needsEveryBaseline?(round: Round, isSuspect: (scope: Scope) => boolean): boolean;
  /** Returns nothing if the scope cannot be tested yet. `open` is the finding that is open on it. */
  prepare(scope: Scope, round: Round, open: Finding | undefined, tuning: Tuning): SpikeTest | undefined;
}

const isNoMethod = ({ kind }: Pick<Scope, 'kind'>): boolean => kind !== 'method';

const watches = (spike: SpikeDefinition, scope: Scope): boolean =>
  (spike.series ?? isNoMethod)(scope) && !spike.skips?.(scope);

/** Whether some window has enough bad calls to be worth a baseline and a test. */
function isSuspect(spike: SpikeDefinition, scope: Scope, tuning: Tuning, now: number): boolean {
  if (!tuning.enabled || !watches(spike, scope)) return false;
  const { minCount, minRate } = tuning;
  const { slices } = scope;
  const staleAt = now - FRESH_MS;
  let count = 0;
  let of = 0;
  // Most scopes never reach `minCount`, so `of` is summed only as far as it is needed.
  for (let at = 0, summed = 0; at < slices.length; at++) {
    if (count === 0 && slices[at]!.to <= staleAt) return false;
    const own = spike.count(slices[at]!);
    count += own;
    if (own === 0 || count < minCount) continue;
    while (summed <= at) of += spike.of(slices[summed++]!);
    if (count >= minRate * of) return true;
  }
  return false;
}

const isQuietAndTroubled = ({ count }: SpikeDefinition, { slices }: Scope, now: number): boolean =>
  sum(slices, (slice) => slice.calls) < MIN_WINDOW_CALLS &&
  slices.some((slice) => slice.to > now - FRESH_MS && count(slice) > 0);

/** A baseline misses bursts that are rare, and the length of those that take only some calls. Brief incidents show both. */
function usualBursts(rule: string, scope: Scope, { evidence }: Round): Bursts {
  const brief = evidence.briefIncidents.filter((one) => one === rule).length;
  const burstMs = Math.max(
    usualRate(scope, rule).burstMs ?? -1,
    usualRate(evidence.scopes[0] ?? scope, rule).burstMs ?? -1,
  );
  if (brief >= BRIEF_INCIDENTS.long || burstMs > TICK_MS) return 'long';
  return brief >= BRIEF_INCIDENTS.bursty || burstMs >= 0 ? 'short' : 'none';
}

export function sumSince({ slices }: Scope, since: number, count: Count): number {
  let total = 0;
  for (let at = 0; at < slices.length && slices[at]!.from >= since; at++) total += count(slices[at]!);
  return total;
}

/** The tool that has more than half of the spike's bad calls, if there is one. */
const culpritOf = (scopes: readonly Scope[], test: SpikeTest, spike: Spike): string | null =>
  scopes.find(
    (scope) =>
      scope.kind === 'tool' &&
      (test.canBlame?.(scope) ?? true) &&
      sumSince(scope, spike.since, test.measure.count) > spike.count / 2,
  )?.name ?? null;

/** "search: 14 of 52 calls timed out in 5 min; usually 0.4%" */
function summarise(scope: Scope, tool: string | null, spike: Spike, verb: string, now: number): string {
  const counts = `${formatCount(spike.count)} of ${plural(spike.of, scope.kind === 'job' ? 'job' : 'call')}`;
  const window = formatAge(Math.max(SECOND, now - spike.since));
  const mostly = scope.kind === 'server' && tool ? `, mostly ${tool}` : '';
  const usually = spike.baseline === null ? '' : `; usually ${formatRate(spike.baseline)}`;
  return `${scope.name === null ? '' : `${scope.name}: `}${counts} ${verb} in ${window}${mostly}${usually}`;
}

/** The most surprising window may begin later than its finding, whose figures must cover all of it that is in view. */
function countedFrom(
  since: number,
  spike: Spike,
  slices: readonly Slice[],
  measure: Measure,
  now: number,
): Spike {
  if (since >= spike.since || since < now - MAX_WINDOW_MS) return spike;
  const own = slices.filter(({ to }) => to > since);
  return { ...spike, since, count: sum(own, measure.count), of: sum(own, measure.of) };
}

const keyOf = (rule: string, { kind, name }: Scope): string => `${rule} ${kind} ${name ?? ''}`;

function judgeScope(
  definition: SpikeDefinition,
  scope: Scope,
  round: Round,
  tuning: Tuning,
): Finding | undefined {
  const { name: rule } = definition;
  const { evidence, findings, now } = round;
  const last = findings.length > 0 ? findings.find(({ key }) => key === keyOf(rule, scope)) : undefined;
  const open = last && isOpen(last) ? last : undefined;
  const suspect = isSuspect(definition, scope, tuning, now);
  const test = open || suspect ? definition.prepare(scope, round, open, tuning) : undefined;
  if (!test) return undefined;

  const { measure, slices = scope.slices, notBefore = 0, slowMs } = test;
  const healthySince = open && recoveredSince(slices, measure, { ...open, line: open.line ?? 0 }, now);
  if (open && healthySince !== undefined) {
    const tailRate = Math.min(open.line ?? 0, TAIL_RATIO * (open.baseline ?? 0));
    const end = endOf(slices, healthySince, (slice) => measure.count(slice) - tailRate * measure.of(slice));
    return { ...open, healthySince: Math.min(now, end), clearedAt: now };
  }
  if (!suspect) return undefined;

  const found = (open ? findSpike : findOngoingSpike)(slices, measure, tuning, {
    needed:
      neededSurprise(round) + definition.extraSurprise + (scope.kind === 'tool' ? EXTRA_SURPRISE_OF_TOOL : 0),
    bursts: usualBursts(rule, scope, round),
    notBefore: Math.max(evidence.notBefore, last?.clearedAt ?? 0, notBefore),
    now,
  });
  if (!found) return undefined;
  const spike = open
    ? countedFrom(earlierStart(open.since, found.since, now), found, slices, measure, now)
    : found;
  if (open && spike.count <= open.count)
    return now - (open.seenAt ?? 0) < NOTE_SEEN_MS ? undefined : { ...open, seenAt: now };

  // The baseline stays as it was when the trouble began.
  const kept = { ...spike, ...(open && { baseline: open.baseline, line: open.line ?? spike.line }) };
  const tool = scope.name ?? culpritOf(evidence.scopes, test, spike);
  return {
    key: keyOf(rule, scope),
    rule,
    severity: tuning.severity,
    scope: { kind: scope.kind, name: scope.name },
    tool: scope.kind === 'method' ? null : tool,
    summary: summarise(scope, tool, kept, test.verb(kept), now),
    ...kept,
    ...(slowMs !== undefined && { slowMs }),
    since: earlierStart(open?.since, spike.since, now),
    firedAt: open?.firedAt ?? now,
    seenAt: now,
  };
}

type SpikeRule = Extract<Rule<Tuning>, { read?: never }>;

/** The parts of a rule that follow from what it counts. */
export const detectSpikes = (
  definition: SpikeDefinition,
): Pick<SpikeRule, 'name' | 'looksAt' | 'judgeScope' | 'replay'> => ({
  name: definition.name,
  looksAt: {
    ticks: definition.ticks,
    baselines(round, tuning) {
      const suspects = (scope: Scope): boolean => isSuspect(definition, scope, tuning, round.now);
      if (definition.needsEveryBaseline?.(round, suspects)) return () => true;
      return (scope) =>
        suspects(scope) ||
        (!!definition.looksBackWhenQuiet &&
          watches(definition, scope) &&
          isQuietAndTroubled(definition, scope, round.now));
    },
  },
  judgeScope: (scope, round, tuning) => judgeScope(definition, scope, round, tuning),
  replay: {
    series: definition.series ?? isNoMethod,
    needsBaseline: (scope, tuning, now) => isSuspect(definition, scope, tuning, now),
  },
});
