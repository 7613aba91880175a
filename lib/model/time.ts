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
