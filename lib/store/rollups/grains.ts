import type { Tally } from '../../model/tally';
import { ceilTo, DAY, floorTo, HOUR, MINUTE, type Range, splitAt, TICK_MS } from '../../model/time';
import { KEEP } from '../db/retention';
import { dayRollups, hourRollups, minuteRollups, type RollupTable, tickRollups } from '../db/rollup-schema';

export interface Grain {
  width: number;
  keep: number;
  table: RollupTable;
}

export const MINUTES: Grain = { width: MINUTE, keep: KEEP.minutes, table: minuteRollups };
export const HOURS: Grain = { width: HOUR, keep: KEEP.hours, table: hourRollups };
const DAYS: Grain = { width: DAY, keep: KEEP.days, table: dayRollups };

/** Only alerts read ticks. `cover` never uses them. */
export const TICKS: Grain = { width: TICK_MS, keep: KEEP.ticks, table: tickRollups };

export const BUCKET_MS = "date_part('epoch', bucket) * 1000";
export const columnOf = (key: keyof Tally): string => minuteRollups[key].name;

/** The finest grain comes first. */
export const GRAINS: readonly Grain[] = [MINUTES, HOURS, DAYS];

/** The start of the oldest rollup that a grain still keeps. */
export const keptFrom = ({ keep, width }: Grain, now: number): number => floorTo(now - keep, width);

/** The width of the finest rollups that still cover a moment. */
export function finestWidth(time: number, now: number): number {
  return (GRAINS.find((grain) => time >= keptFrom(grain, now)) ?? DAYS).width;
}

/** The smallest range of whole rollups that holds `range`. One that ends now holds this millisecond too. */
export function widen(range: Range, now: number): Range {
  const to = range.to === now ? now + 1 : range.to;
  return {
    from: floorTo(range.from, finestWidth(range.from, now)),
    to: ceilTo(to, finestWidth(range.to, now)),
  };
}

/** Splits a widened range into the fewest rollups: the coarsest in the middle, finer ones at the edges. */
export function cover(range: Range, maxWidth: number = DAY): { grain: Grain; range: Range }[] {
  if (range.from >= range.to) return [];
  const grain = GRAINS.findLast(
    ({ width }) => width <= maxWidth && ceilTo(range.from, width) < floorTo(range.to, width),
  );
  if (!grain) return [];
  const middle = { from: ceilTo(range.from, grain.width), to: floorTo(range.to, grain.width) };
  return [
    ...cover({ from: range.from, to: middle.from }, grain.width - 1),
    { grain, range: middle },
    ...cover({ from: middle.to, to: range.to }, grain.width - 1),
  ];
}

const STEPS = [1, 2, 3, 5, 10, 15, 30, 60, 120, 180, 360, 720].map((minutes) => minutes * MINUTE);

/** The narrowest step that draws a widened range in about `points` points or fewer. */
export function stepFor(range: Range, points: number, now: number): number {
  const least = Math.max(
    (range.to - range.from - finestWidth(range.from, now) * 2) / points,
    finestWidth(range.from, now),
  );
  return STEPS.find((step) => step >= least) ?? ceilTo(least, DAY);
}

export function stepsIn(range: Range, step: number): number[] {
  const first = floorTo(range.from, step);
  return Array.from({ length: Math.ceil((range.to - first) / step) }, (_, at) => first + at * step);
}

/** Splits a range at its first and last whole hour. The middle piece stays the same while a range moves by minutes. */
export const piecesOf = (range: Range): Range[] =>
  splitAt(range, [ceilTo(range.from, HOUR), floorTo(range.to, HOUR)]);
