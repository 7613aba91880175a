/** Finds slow spells from the calls alone: stretches of time that are far slower than the rest, and do not come back. */
import { gStatistic } from '../model/g-statistic';
import { quantileOf } from '../model/histogram';
import { MIN_SAMPLES } from '../model/stats';
import { DAY, floorTo, HOUR, type Range } from '../model/time';
import { LASTING_MS } from './choose-samples';
import { type Durations, FLOOR_MS, samplesIn } from './observations';
import {
  type Burden,
  durationsOf,
  HEADROOM,
  isWorse,
  MIN_SLOW,
  overlaps,
  rangeOf,
  samplesOf,
  type Slice,
  slowMarkOf,
  slowShare,
} from './slices';

// The scan tells the usual odds of a slow call from ten times those. Chance reaches its score about once in e^12 slow calls.
const SCAN = { odds: 10, score: 12, leastShare: 0.01, leastCalls: 6 };
// Where to look for suspects. A slice that holds many of the calls stands out only less, or against a lower percentile.
const LOOKS = [
  { percentile: 0.99 },
  { percentile: 0.99, odds: 3, score: 8 },
  { percentile: 0.9 },
  { percentile: 0.5 },
];
const MAX_PASSES = 5;
const SPELL: Burden = { odds: 3, g: 20, share: 0.03 };
/** No peak is like the last, so one must be much worse than its like to be more than that. */
const UNLIKE_ITS_PEERS: Burden = { odds: 5, g: 12, share: 0 };
const IN_A_ROW = [
  [-2, -1],
  [-1, 1],
  [1, 2],
];
const SCREEN = { g: 6, slices: 4, percentiles: [0.99, 0.9] };

/** A cheap test on a few long slices, which spares most tools a closer look. */
export function mayHideSpell(slices: readonly Slice[]): boolean {
  const all = durationsOf(slices);
  if (samplesIn(all) <= MIN_SAMPLES || slowShare(all, FLOOR_MS / HEADROOM).bad < SCAN.leastCalls)
    return false;
  if (slices.filter(({ tally }) => samplesIn(tally) >= MIN_SAMPLES).length < SCREEN.slices) return true;
  return SCREEN.percentiles.some((percentile) => {
    const markMs = quantileOf(all.finished, percentile) ?? 0;
    const whole = slowShare(all, markMs);
    return slices.some(({ tally }) => {
      const own = slowShare(tally, markMs);
      const rest = { bad: whole.bad - own.bad, calls: whole.calls - own.calls };
      return [[own, rest] as const, [rest, own] as const].some(
        ([a, b]) => a.bad * b.calls > 1.5 * b.bad * a.calls && gStatistic(a, b) > SCREEN.g,
      );
    });
  });
}

/** The stretches in which slow calls crowd, by a cumulative sum of log-likelihood ratios. `usual` gives their usual share. */
function scan(slices: readonly Slice[], markMs: number, usual: Durations, { odds, score } = SCAN): Slice[][] {
  const { bad, calls } = slowShare(usual, markMs);
  const share = Math.max(SCAN.leastShare, bad / calls);
  const perCall = -Math.log(1 + (odds - 1) * share);
  const scores = slices.map(({ tally }) => {
    const own = slowShare(tally, markMs);
    return own.bad * Math.log(odds) + own.calls * perCall;
  });
  const stretches: Slice[][] = [];
  for (let first = 0; first < slices.length; first++) {
    let [sum, best, last] = [0, 0, first];
    for (let at = first; at < slices.length; at++) {
      if (at > first && slices[at]!.from - slices[at - 1]!.to > 2 * HOUR) break;
      sum += scores[at]!;
      if (sum > best) [best, last] = [sum, at];
      if (sum <= 0 || sum < best - score) break;
    }
    if (best >= score) stretches.push(slices.slice(first, last + 1));
    first = last;
  }
  return stretches;
}

/** A peak comes a little earlier or later, and daylight saving moves it by an hour. */
export const around = ({ from, to }: Range, shiftMs = 0): Range => ({
  from: from + shiftMs - HOUR,
  to: to + shiftMs + HOUR,
});

/** Whether `peers`, the calls of the same time on other days, have the slowness of `own` too. */
export function isEchoed(own: Durations, peers: Durations, usual: Durations): boolean {
  const markMs = quantileOf(usual.finished, 0.99) ?? 0;
  const [echo, elsewhere] = [slowShare(peers, markMs), slowShare(usual, markMs)];
  return (
    echo.bad >= MIN_SLOW &&
    echo.bad * elsewhere.calls > elsewhere.bad * echo.calls &&
    !isWorse(own, peers, UNLIKE_ITS_PEERS)
  );
}

/** Whether this time is slow on three days in a row, or on most days. Two or three spells can share a time by chance. */
export function returnsDaily(range: Range, all: readonly Slice[], usual: Durations): boolean {
  const during = (days: number): Slice[] => all.filter((slice) => overlaps(slice, around(range, days * DAY)));
  const ownSlices = during(0);
  const own = durationsOf(ownSlices);
  const peersOn = (days: number): Slice[] => during(days).filter((slice) => !ownSlices.includes(slice));
  const echoes = (peers: readonly Slice[]): boolean => isEchoed(own, durationsOf(peers), usual);
  if (IN_A_ROW.some((pair) => pair.every((days) => echoes(peersOn(days))))) return true;
  const markMs = slowMarkOf(usual) ?? 0;
  const others = Array.from({ length: 15 }, (_, at) => peersOn(at - 7))
    .filter((peers) => peers.length > 0)
    .map((peers) => ({ peers, slow: slowShare(durationsOf(peers), markMs).bad }))
    .toSorted((a, b) => b.slow - a.slow);
  const typical = others.slice(Math.min(2, Math.floor(others.length / 2)));
  return echoes([...new Set(typical.flatMap(({ peers }) => peers))]);
}

/** Whether a stretch is how the tool is now, or was at first. `chooseSamples` deals with such a shift. */
function isShift(stretch: readonly Slice[], slices: readonly Slice[], deploys: readonly number[]): boolean {
  const { from, to } = rangeOf(stretch);
  const isQuiet = (range: Range): boolean =>
    samplesOf(slices.filter((slice) => overlaps(slice, range))) <
    Math.min(MIN_SAMPLES, samplesOf(stretch) / 2);
  const isOn = isQuiet({ from: to, to: Infinity });
  if (to - from >= LASTING_MS.slower && (isOn || isQuiet({ from: -Infinity, to: from }))) return true;
  return isOn && deploys.some((at) => at < to && (at >= from || isQuiet({ from: at, to: from })));
}

const without = (slices: readonly Slice[], stretches: readonly Slice[][]): Slice[] => {
  const gone = new Set(stretches.flat());
  return slices.filter((slice) => !gone.has(slice));
};

/** A spell inflates the very percentiles that it is measured against, so the mark comes from the calls outside all suspects. */
function nextSpells(kept: readonly Slice[], all: readonly Slice[], deploys: readonly number[]): Slice[][] {
  const whole = durationsOf(kept);
  for (const { percentile, ...look } of LOOKS) {
    const suspects = scan(kept, quantileOf(whole.finished, percentile) ?? 0, whole, { ...SCAN, ...look });
    if (suspects.length === 0) continue;
    const calm = durationsOf(without(kept, suspects));
    const markMs = slowMarkOf(calm);
    if (markMs === null || samplesIn(calm) < MIN_SAMPLES) continue;
    const stretches = scan(kept, markMs, calm);
    const usual = durationsOf(without(kept, stretches));
    const spells = stretches.filter(
      (stretch) =>
        isWorse(durationsOf(stretch), usual, SPELL) &&
        !isShift(stretch, kept, deploys) &&
        !returnsDaily(rangeOf(stretch), all, usual),
    );
    if (spells.length > 0) return spells;
  }
  return [];
}

/** Spells that come every day, at whatever time, are part of the tool. Only one that is far worse than the others is not. */
function withoutHabit(spells: Slice[][], slices: readonly Slice[]): Slice[][] {
  const daysOf = (some: readonly Slice[]): number => new Set(some.map(({ from }) => floorTo(from, DAY))).size;
  const { from, to } = rangeOf(slices);
  const days = Math.min(daysOf(slices), Math.round((to - from) / DAY));
  if (daysOf(spells.map(([first]) => first!)) < Math.max(3, Math.min(days, 6))) return spells;
  return spells.filter((spell) =>
    isWorse(durationsOf(spell), durationsOf(without(spells.flat(), [spell])), { ...SPELL, share: 0.25 }),
  );
}

/** Both lists are oldest first. `all` also has the slices that are left out for other reasons. */
export function findSpells(
  slices: readonly Slice[],
  all: readonly Slice[],
  deploys: readonly number[],
): Slice[][] {
  const found: Slice[][] = [];
  for (let pass = 0; pass < MAX_PASSES; pass++) {
    const next = nextSpells(without(slices, found), all, deploys);
    if (next.length === 0) break;
    found.push(...next);
  }
  if (found.length === 0) return [];
  const spells = withoutHabit(found, slices);
  const lengthOf = ({ from, to }: Range): number => to - from;
  const lengthMs = spells.flat().reduce((sum, slice) => sum + lengthOf(slice), 0);
  // What fills much of a tool's time, or holds most of its calls, is not abnormal.
  const isRare =
    lengthMs <= lengthOf(rangeOf(slices)) / 3 && samplesOf(spells.flat()) <= samplesOf(slices) / 2;
  return isRare ? spells : [];
}
