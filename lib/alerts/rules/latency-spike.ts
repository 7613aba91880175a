import { sql } from 'drizzle-orm';
import { formatDuration } from '../../model/format';
import { type Histogram, merge, quantileOf, size } from '../../model/histogram';
import { SECOND } from '../../model/time';
import { NO_RATE, usualRate } from '../detect/baseline';
import { type Count, type Scope, slowerThan, successes } from '../detect/evidence';
import type { Rule } from '../detect/rule';
import { expectAnyRate } from '../detect/scan';
import { detectSpikes } from '../detect/spike';
import { tunable, type Tuning } from '../detect/tuning';

const NAME = 'latency_spike';
const MIN_SAMPLES = 30;
// No call is slow in less than this.
const MIN_SLOW_MS = SECOND;

/** The duration above which a call is slow, if there are enough calls to tell. */
function slowMsOf(finished: Histogram): number | undefined {
  if (size(finished) < MIN_SAMPLES) return undefined;
  const p90 = quantileOf(finished, 0.9) ?? 0;
  return Math.max(3 * p90, p90 + MIN_SLOW_MS);
}

/** A tool that is too young for a baseline is compared with its first calls. */
function slowMsOfFirstCalls({ slices }: Scope): number | undefined {
  const first: Histogram = new Map();
  for (const slice of slices.toReversed()) if (size(merge(first, slice.finished)) >= MIN_SAMPLES) break;
  return slowMsOf(first);
}

export const latencySpike: Rule<Tuning> = {
  ...detectSpikes({
    name: NAME,
    // This holds whenever one success in twenty, or more, took a second.
    ticks: sql`latency_sum_ms >= ${MIN_SLOW_MS}::float8 * greatest(1, ok / 20.0)`,
    count: slowerThan(MIN_SLOW_MS),
    of: successes,
    extraSurprise: 4,
    // A server's latency moves with the mix of its tools, and a tool that waits for a job is slow on purpose.
    skips: ({ kind, wait }) => kind === 'server' || wait,
    prepare(scope, _round, open) {
      const usual = usualRate(scope, NAME);
      const slowMs = open?.slowMs ?? usual.slowMs ?? slowMsOfFirstCalls(scope);
      if (slowMs === undefined) return undefined;
      const count = slowerThan(slowMs);
      const healthy: Count = (slice) => slice.ok - count(slice);
      return {
        measure: { count, of: successes, healthy, usual, expect: expectAnyRate },
        verb: () => `took over ${formatDuration(slowMs)}`,
        slowMs,
      };
    },
  }),
  label: 'Latency spike',
  description: 'Many calls or jobs take three times their usual p90, and at least 1 s more.',
  rank: 60,
  status: 'slow',
  settings: tunable({ severity: 'critical', minCount: 5, minRate: 0.25 }),
  learn({ calm, rateOf }) {
    const slowMs = slowMsOf(calm.reduce((all, slice) => merge(all, slice.finished), new Map() as Histogram));
    return slowMs === undefined ? NO_RATE : { ...rateOf(slowerThan(slowMs), successes), slowMs };
  },
  symptom: { shows: ['slow'] },
  distortsCalls: true,
};
