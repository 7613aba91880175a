import type { Bar } from './figures';
import { valueOf } from './histogram';
import type { Tally, TallyPart } from './tally';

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

// Every point of a chart looks up each of its bins.
const BAR_OF_BIN: number[] = [];
const barOf = (bin: number): number => (BAR_OF_BIN[bin] ??= barIndex(valueOf(bin)));

type Timed = 'finished' | 'timedOut';

/** Groups durations into a chart's bars, with an empty bar at each end. */
export function barsOf({ finished, timedOut }: Pick<Tally, Timed>): Bar[] {
  const indexes = [...finished.keys(), ...timedOut.keys()].map(barOf);
  if (indexes.length === 0) return [];
  const first = Math.min(...indexes) - 1;
  const bars = Array.from({ length: Math.max(...indexes) - first + 2 }, (_, at) => {
    return { fromMs: edge(first + at), toMs: edge(first + at + 1), ok: 0, timedOut: 0 };
  });
  finished.forEach((count, bin) => (bars[barOf(bin) - first]!.ok += count));
  timedOut.forEach((count, bin) => (bars[barOf(bin) - first]!.timedOut += count));
  return bars;
}

/** Counts a part of the calls that the bars were made from. */
export function countsByBar({ finished, timedOut }: Pick<TallyPart, Timed>, bars: readonly Bar[]): number[] {
  const [counts, first] = [bars.map(() => 0), bars[0] ? barIndex(bars[0].fromMs) : 0];
  for (const histogram of [finished, timedOut])
    histogram.forEach((count, bin) => (counts[barOf(bin) - first]! += count));
  return counts;
}
