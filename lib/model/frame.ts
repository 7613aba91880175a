import { iso, type Range } from './time';

/** What every answer about a range echoes: the range as widened, and the dashboard's clock. */
export interface Frame {
  from: string;
  to: string;
  now: string;
}

export const frameOf = (range: Range, now: number): Frame => ({
  from: iso(range.from),
  to: iso(range.to),
  now: iso(now),
});
