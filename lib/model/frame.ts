import { time } from './shapes';
import { iso, type Range } from './time';

/** The keys that every answer about a range begins with. */
export const frame = {
  from: time.describe('The start of the range, widened to whole minutes, hours or days.'),
  to: time,
  now: time.describe("The dashboard's clock."),
};
export type Frame = Record<keyof typeof frame, string>;

export const frameOf = (range: Range, now: number): Frame => ({
  from: iso(range.from),
  to: iso(range.to),
  now: iso(now),
});
