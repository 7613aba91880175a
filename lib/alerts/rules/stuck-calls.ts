import { z } from 'zod';
import { formatAge, formatDuration, plural } from '../../model/format';
import { surprise } from '../../model/g-statistic';
import { field } from '../../model/input';
import { SECOND } from '../../model/time';
import type { RunningCall } from '../../store/live/running';
import { healthyIfAnswering, type Reading } from '../detect/condition';
import { type Finding, isOpen, type LiveEvidence, type Round, successes } from '../detect/evidence';
import type { Rule, RuleSettings } from '../detect/rule';
import { neededSurprise } from '../detect/scan';
import { sumSince } from '../detect/spike';
import { count as wholeNumber, tunable, type Tuning } from '../detect/tuning';
import { timeoutMeasure } from './timeout-spike';

export interface StuckTuning extends Tuning {
  /** How long a single call may be stuck on a server that answers nothing else. */
  warnAfterSeconds: number;
}

const WARN_AFTER_SECONDS = 90;
// A server that answers other calls is alive, and a call with a deadline will end by itself, so these get longer.
const PATIENCE = 4;

const spikeSettings = tunable({ severity: 'critical', minCount: 3, minRate: 0.05 });
const settings: RuleSettings<StuckTuning> = {
  defaults: { ...spikeSettings.defaults!, warnAfterSeconds: WARN_AFTER_SECONDS },
  input: { ...spikeSettings.input, warnAfterSeconds: field(wholeNumber.optional()) },
  stored: { ...spikeSettings.stored, warnAfterSeconds: z.number() },
  fields: [
    ...spikeSettings.fields,
    {
      name: 'warnAfterSeconds',
      label: 'Warn of one call after (seconds)',
      inputMode: 'numeric',
      placeholder: `${WARN_AFTER_SECONDS}`,
    },
  ],
  phrases: { ...spikeSettings.phrases, warnAfterSeconds: 'warns of one call after # s' },
};

const p99Of = ({ usual }: RunningCall): string => (usual ? `; p99 is ${formatDuration(usual.p99Ms)}` : '');

const hasStuck = (live: LiveEvidence | undefined): boolean => !!live?.running.some((call) => call.stuck);

/** A busy server always has a few calls that hang, so stuck calls are tested as if they had timed out. */
function findStuck(
  round: Round,
  { running }: LiveEvidence,
  { minCount, minRate }: Tuning,
): Reading | undefined {
  const stuck = running.filter((call) => call.stuck).toSorted((a, b) => a.elapsedMs - b.elapsedMs);
  if (stuck.length < minCount) return undefined;
  const needed = neededSurprise(round);
  for (const scope of round.evidence.scopes.toReversed().filter(({ kind }) => kind !== 'job')) {
    const own = stuck.filter((call) => call.tool === (scope.name ?? call.tool));
    const { usual, expect } = timeoutMeasure(scope);
    const { rate, line } = expect(usual.count, usual.of);
    for (let count = own.length; count >= minCount; count--) {
      const oldest = own[count - 1]!;
      const since = round.now - oldest.elapsedMs;
      // The slice in which the trouble began is left out, since its calls may have ended before that.
      const of = count + sumSince(scope, since, successes);
      if (count < Math.max(line, minRate) * of || surprise(count, of, rate) / usual.dispersion < needed)
        continue;
      const summary = `${plural(count, 'call')} ${count === 1 ? 'is' : 'are'} stuck; ${oldest.tool} has made no progress for ${formatAge(oldest.quietMs)}${p99Of(oldest)}`;
      return { tool: oldest.tool, summary, count, of, since };
    }
  }
  return undefined;
}

/** The stuck calls that are at least `minRate` of the calls since they began, longest first. A status shows them at once. */
export function notablyStuck({ evidence: { live, scopes }, now }: Round, { minRate }: Tuning): RunningCall[] {
  const stuck = live?.running.filter((call) => call.stuck) ?? [];
  const isNotable = ({ tool, elapsedMs }: RunningCall, at: number): boolean => {
    const scope = scopes.find(({ kind, name }) => kind === 'tool' && name === tool) ?? scopes[0]!;
    const count = stuck.length - at;
    return count >= minRate * (count + sumSince(scope, now - elapsedMs, successes));
  };
  const first = stuck.findIndex(isNotable);
  return first < 0 ? [] : stuck.slice(first);
}

/** A quiet server never has enough stuck calls for a spike, so one that lasts is a warning. */
function findHung(round: Round, tuning: StuckTuning): Reading | undefined {
  const { evidence, now } = round;
  const hung = notablyStuck(round, tuning).find(({ quietMs, elapsedMs, limitMs }) => {
    const isAlone = limitMs === null && sumSince(evidence.scopes[0]!, now - elapsedMs, successes) === 0;
    return quietMs >= (isAlone ? 1 : PATIENCE) * tuning.warnAfterSeconds * SECOND;
  });
  if (!hung) return undefined;
  const deadline = hung.limitMs === null ? '; it has no deadline' : '';
  const summary = `A call to ${hung.tool} has made no progress for ${formatAge(hung.quietMs)}, on ${hung.instance}${p99Of(hung)}${deadline}`;
  return { tool: hung.tool, summary, count: 1, of: 1, since: now - hung.elapsedMs, severity: 'warning' };
}

const isOfSpike = (finding: Finding | undefined): boolean =>
  !!finding && isOpen(finding) && (finding.count > 1 || finding.severity === 'critical');

export const stuckCalls: Rule<StuckTuning> = {
  name: 'stuck_calls',
  label: 'Stuck calls',
  description:
    'Several calls have made no progress for far longer than p99. On a quiet server, one is a warning.',
  rank: 40,
  status: 'stuck',
  settings,
  looksAt: {
    server: ({ live }) => hasStuck(live),
    series: ({ name }, { running }) => running.some((call) => call.stuck && call.tool === name),
    baselines({ evidence }) {
      const needed = hasStuck(evidence.live);
      return () => needed;
    },
  },
  read(round, tuning, last) {
    const { live, scopes } = round.evidence;
    if (!live) return 'unknown';
    const spike = findStuck(round, live, tuning);
    if (spike || !isOfSpike(last)) return spike ?? findHung(round, tuning) ?? 'healthy';
    // Stuck calls also vanish when their callers give up, so only a success of the same tool shows health.
    const tool = scopes.find(({ kind, name }) => kind === 'tool' && name === last?.tool);
    return healthyIfAnswering(tool, last);
  },
  replay: null,
  symptom: { shows: ['unanswered', 'stuck'] },
  distortsCalls: true,
};
