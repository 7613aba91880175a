import { formatAge, formatCount, plural } from '../../model/format';
import { describeObjective } from '../../model/objective';
import { DAY, HOUR } from '../../model/time';
import type { Reading } from '../detect/condition';
import { type Finding, isOpen, type Round } from '../detect/evidence';
import type { Rule } from '../detect/rule';
import { tunable, type Tuning } from '../detect/tuning';
import {
  type Burn,
  burnRateOf,
  isBurning,
  isEvidence,
  type Pair,
  type PairCounts,
  PAIRS,
} from '../objectives/burn';

const NAME = 'budget_burn';

interface Burning {
  objective: Burn;
  pair: Pair;
  long: NonNullable<PairCounts['long']>;
}

/** The fastest pairs come first, and within a pair the highest rates. Counts from before the last alert ended are passed over. */
const burningIn = (objectives: readonly Burn[], notBefore: number): Burning[] =>
  PAIRS.flatMap((pair, at) =>
    objectives
      .flatMap((objective) => {
        const counts = objective.pairs[at]!;
        const isCurrent = (counts.notBefore ?? 0) >= notBefore;
        return isCurrent && isBurning(pair, objective.target, counts)
          ? { objective, pair, long: counts.long! }
          : [];
      })
      .toSorted((a, b) => burnRateOf(b.objective.target, b.long) - burnRateOf(a.objective.target, a.long)),
  );

function troubleOf({ objective, pair, long }: Burning, since: number): Reading {
  const { tool, target, underMs, days, key } = objective;
  const rate = burnRateOf(target, long);
  const window = pair.longMs > DAY ? `${pair.longMs / DAY} days` : `${pair.longMs / HOUR} h`;
  const counts = `${formatCount(long.bad)} of ${plural(long.calls, 'call')} ${underMs === null ? 'failed' : 'failed or were slow'} in ${window}`;
  const times = `${rate < 10 ? rate.toFixed(1) : formatCount(Math.round(rate))} times what the objective of ${describeObjective(objective)} allows`;
  return {
    scope: tool === null ? { kind: 'server', name: null } : { kind: 'tool', name: tool },
    tool,
    summary: `${tool === null ? '' : `${tool}: `}${counts}, ${times}. At this rate a whole budget lasts ${formatAge((days * DAY) / rate)}`,
    count: long.bad,
    of: long.calls,
    since,
    objective: key,
    ...(pair.severity === 'warning' && { severity: 'warning' }),
    ...(2 * long.slow > long.bad && { slowMs: underMs! }),
  };
}

function read(
  { evidence: { burns, notBefore }, findings, now }: Round,
  { minCount }: Tuning,
  last: Finding | undefined,
): Reading {
  if (!burns) return 'unknown';
  const open = last && isOpen(last) ? last : undefined;
  const others = findings.filter(({ rule }) => rule !== NAME);
  // The slow windows remember an outage for hours. They must not keep its alert repeating once it is seen to be over.
  const isOver = others.length > 0 && !others.some(isOpen);
  const canHold = (pair: Pair): boolean => open?.severity !== 'critical' || pair.severity === 'critical';
  const worst = burningIn(burns, notBefore).find(({ objective, pair, long }) => {
    const isWorse = pair.severity === 'critical' && open?.severity !== 'critical';
    const goesOn = open?.objective === objective.key && !isWorse;
    const isFresh =
      !isOver ||
      (pair.severity === 'critical' && burnRateOf(objective.target, objective.pairs[0]!.short) > pair.factor);
    return canHold(pair) && isFresh && (goesOn || isEvidence(objective.target, long, minCount));
  });
  if (worst) {
    const joined = others.length > 0 ? Math.min(...others.map(({ since }) => since)) : 0;
    return troubleOf(worst, open?.since ?? Math.max(now - worst.pair.shortMs, notBefore, joined));
  }
  const own = burns.find(({ key }) => key === open?.objective);
  if (!own) return 'gone';
  return own.pairs[PAIRS.findLastIndex(canHold)]!.short.calls > 0 ? 'healthy' : 'idle';
}

export const budgetBurn: Rule<Tuning> = {
  name: NAME,
  label: 'Budget burning',
  description:
    'An objective is spending its error budget too fast. It pages for a fast burn, and warns of a slow one.',
  rank: 90,
  settings: tunable({ severity: 'critical', minCount: 5 }),
  looksAt: {
    server: ({ burns = [] }, { minCount }) =>
      burningIn(burns, 0).some(({ objective, long }) => isEvidence(objective.target, long, minCount)),
    series: () => false,
    baselines: null,
  },
  read,
  isGradual: true,
  replay: null,
  symptom: {
    shows: ({ slowMs }) => (slowMs === undefined ? ['errors', 'unanswered'] : ['slow', 'timeouts']),
    ownToolOnly: true,
  },
  // A slow burn can last for days, in which the advice must go on learning.
  distortsCalls: false,
};
