import type { Bar } from './figures';
import { entries } from './histogram';
import type { Tally } from './tally';

// These round edges are about equally spaced on a log axis.
const BAR_EDGES = [1, 1.25, 1.6, 2, 2.5, 3.2, 4, 5, 6.4, 8];

function edge(index: number): number {
  const decade = Math.floor(index / BAR_EDGES.length);
  return Number((BAR_EDGES[index - decade * BAR_EDGES.length]! * 10 ** decade).toPrecision(3));
}

function barIndex(ms: number): number {
  let index = (Math.floor(Math.log10(ms)) - 1) * BAR_EDGES.length;
  while (edge(index + 1) <= ms) index++;
  return index;
}

/** Groups durations into a chart's bars, with an empty bar at each end. */
export function barsOf({ finished, timedOut }: Pick<Tally, 'finished' | 'timedOut'>): Bar[] {
  const samples = [
    ...entries(finished).map(([ms, count]) => ({ index: barIndex(ms), count, key: 'ok' as const })),
    ...entries(timedOut).map(([ms, count]) => ({ index: barIndex(ms), count, key: 'timedOut' as const })),
  ];
  if (samples.length === 0) return [];
  const indexes = samples.map(({ index }) => index);
  const first = Math.min(...indexes) - 1;
  const bars = Array.from({ length: Math.max(...indexes) - first + 2 }, (_, at) => {
    return { fromMs: edge(first + at), toMs: edge(first + at + 1), ok: 0, timedOut: 0 };
  });
  for (const { index, count, key } of samples) bars[index - first]![key] += count;
  return bars;
}
