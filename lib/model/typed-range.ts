/** Reads a time range as a person types it, in their own time zone. */
import { DAY, iso } from './time';

export const RANGE_EXAMPLES = '90m, 3d, 14:00 to 15:30, or 2027-01-31 22:00 to 02:00';

type Typed = Partial<Record<'range' | 'from' | 'to', string>>;

const LENGTH = /^(?:last )?([1-9]\d{0,3}) ?(m|mins?|minutes?|h|hrs?|hours?|d|days?)$/;
const MOMENT =
  /^(?:(\d{4})-(\d\d?)-(\d\d?)[ t]?)?(?:(\d\d?)[:.](\d\d)(?::(\d\d)(?:\.\d+)?)? ?(am|pm|z|utc)?)?$/;
const BETWEEN = / ?(?:\bto\b|\buntil\b|–|—|\.\.) ?| - |(?<=:\d\d)-(?=\d\d?:)/;

/** A time without a date is on the day of `near`. */
function momentOf(
  text: string,
  near: number,
): { at: number; hasDate: boolean; hasTime: boolean } | undefined {
  const [whole, year, month, day, hour, minute = '0', second = '0', suffix] = MOMENT.exec(text) ?? [];
  if (!whole) return undefined;
  const zone = suffix === 'z' || suffix === 'utc' ? 'UTC' : '';
  const hours = Number(hour ?? 0);
  const isTwelve = suffix === 'am' || suffix === 'pm';
  if (hours > (isTwelve ? 12 : 24) || Number(minute) > 59 || Number(second) > 59) return undefined;
  const date = new Date(near);
  if (year) date[`set${zone}FullYear`](Number(year), Number(month) - 1, Number(day));
  if (year && (date[`get${zone}Date`]() !== Number(day) || date[`get${zone}Month`]() !== Number(month) - 1))
    return undefined;
  const at = date[`set${zone}Hours`](
    isTwelve ? (hours % 12) + (suffix === 'pm' ? 12 : 0) : hours,
    Number(minute),
    Number(second),
    0,
  );
  return { at, hasDate: !!year, hasTime: !!hour };
}

/** The same time of day, some days on. A day is not always 24 hours long. */
function daysOn(at: number, days: number): number {
  const date = new Date(at);
  return date.setDate(date.getDate() + days);
}

/** Gives the parameters of the range, or else why there are none. */
export function readTypedRange(given: string, now: number): Typed | string {
  const text = given.trim().toLowerCase().replace(/\s+/g, ' ');
  const [, count, unit] = LENGTH.exec(text) ?? [];
  if (count) return { range: count + unit![0]! };
  const [first = '', last = '', extra] = text.replace(/^(?:from|since) /, '').split(BETWEEN);
  const start = momentOf(first, now);
  const end = last === '' || last === 'now' ? null : start && momentOf(last, start.at);
  if (!start || end === undefined || extra !== undefined) return `Type a range such as ${RANGE_EXAMPLES}`;
  // At three in the morning, "23:00 to 01:00" is last night.
  const back = !start.hasDate && start.at > now ? -1 : 0;
  const from = daysOn(start.at, back);
  if (from > now) return 'That range begins in the future';
  if (!end)
    return start.hasTime || last === 'now' || from + DAY > now
      ? { from: iso(from) }
      : { from: iso(from), to: iso(daysOn(from, 1)) };
  const sameDay = end.hasDate ? daysOn(end.at, Number(!end.hasTime)) : daysOn(end.at, back);
  const to = !end.hasDate && sameDay <= from ? daysOn(sameDay, 1) : sameDay;
  return to > from ? { from: iso(from), to: iso(to) } : 'That range ends before it begins';
}
