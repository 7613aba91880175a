export const SECOND = 1_000;
/** The width of the finest rollups, which only alerts read. */
export const TICK_MS = 5 * SECOND;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

/** Milliseconds since the epoch. `from` is included and `to` is not. */
export interface Range {
  from: number;
  to: number;
}

export const floorTo = (time: number, step: number): number => Math.floor(time / step) * step;
export const ceilTo = (time: number, step: number): number => Math.ceil(time / step) * step;
export const iso = (time: number): string => new Date(time).toISOString();

export const isoOrNull = (time?: number | null): string | null =>
  typeof time === 'number' ? iso(time) : null;

/** Splits a range at those of the times that lie inside it. */
export function splitAt({ from, to }: Range, times: readonly number[]): Range[] {
  const inner = times.filter((time) => time > from && time < to).toSorted((a, b) => a - b);
  const edges = [...new Set([from, ...inner, to])];
  return from < to ? edges.slice(1).map((end, at) => ({ from: edges[at]!, to: end })) : [];
}
