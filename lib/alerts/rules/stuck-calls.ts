import { formatAge, formatDuration, plural } from '../../model/format';
import { surprise } from '../../model/g-statistic';
import { healthyIfAnswering, type Reading } from '../detect/condition';
import { type LiveEvidence, type Round, successes } from '../detect/evidence';
import type { Rule } from '../detect/rule';
import { neededSurprise } from '../detect/scan';
import { sumSince } from '../detect/spike';
import { tunable, type Tuning } from '../detect/tuning';
import { timeoutMeasure } from './timeout-spike';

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
      const p99 = oldest.usual ? `; p99 is ${formatDuration(oldest.usual.p99Ms)}` : '';
      const summary = `${plural(count, 'call')} ${count === 1 ? 'is' : 'are'} stuck; ${oldest.tool} has made no progress for ${formatAge(oldest.quietMs)}${p99}`;
      return { tool: oldest.tool, summary, count, of, since };
    }
  }
  return undefined;
}

export const stuckCalls: Rule<Tuning> = {
  name: 'stuck_calls',
  label: 'Stuck calls',
  description: 'Several calls have made no progress for far longer than p99.',
  rank: 40,
  settings: tunable({ severity: 'critical', minCount: 3, minRate: 0.05 }),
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
    // Stuck calls also vanish when their callers give up, so only a success of the same tool shows health.
    const tool = scopes.find(({ kind, name }) => kind === 'tool' && name === last?.tool);
    return findStuck(round, live, tuning) ?? healthyIfAnswering(tool, last);
  },
  replay: null,
  symptom: { shows: ['unanswered', 'stuck'] },
  distortsCalls: true,
};
