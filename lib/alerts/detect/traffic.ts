/** Whether a server's calls were steady up to some moment, and whether they usually go on from there. */
import { DAY, floorTo, HOUR, MINUTE } from '../../model/time';
import type { Evidence, Lifetime, Traffic, UsualTraffic } from './evidence';

export const TRAFFIC_DAYS = 28;
/** Calls that stopped longer ago than this start no alert. */
export const MAX_SILENCE_MS = DAY;
export const MIN_SILENCE_MS = 3 * MINUTE;
export const LAST_CALLS_MS = 5 * MINUTE;
// Calls count as flowing in an hour that has this many.
const MIN_HOUR_CALLS = 30;
const LATELY_MS = 10 * MINUTE;
/**
 * On earlier days, calls must have gone on for this long, at this share of their rate or more. That margin covers a batch
 * that ends early, and the change to summer time.
 */
const GOES_ON = { forMs: 105 * MINUTE, share: 0.25 };
// An hour that usually has under this share of the hours on both sides holds a regular break.
const DIP = 0.75;
/** A silence must last this many pauses. Longer gaps count only at the same time of day, and a short past is padded. */
const PAUSE = {
  times: 4,
  maxMs: 45 * MINUTE,
  sameTimeMs: 30 * MINUTE,
  watchMs: 4 * HOUR,
  unwatchedMs: 10 * MINUTE,
};

/** A server's calls by the start of each hour and minute that had any. Minutes are in order, and cover two days. */
export interface TrafficHistory {
  hours: ReadonlyMap<number, number>;
  minutes: ReadonlyMap<number, number>;
}

const ascending = (values: readonly number[]): number[] => values.toSorted((a, b) => a - b);
const median = (values: readonly number[]): number => ascending(values)[(values.length - 1) >> 1] ?? 0;
/** The lowest value, or the second lowest where there are enough to excuse one, such as an earlier outage. */
const lowest = (values: readonly number[], enough: number): number =>
  ascending(values)[values.length >= enough ? 1 : 0] ?? Infinity;

/** The rate is the lower of the last hour's and the last few minutes', since calls may have tailed off. */
export function trafficUpTo(minutes: TrafficHistory['minutes'], lastCallAt: number): Traffic {
  const callsOver = (ms: number): number => {
    let calls = 0;
    for (let at = floorTo(lastCallAt, MINUTE); at > lastCallAt - ms - MINUTE; at -= MINUTE)
      calls += minutes.get(at) ?? 0;
    return calls;
  };
  const rateOver = (ms: number): number => (callsOver(ms) * MINUTE) / (ms + (lastCallAt % MINUTE));
  return {
    lastCallAt,
    perMinute: Math.min(rateOver(HOUR), rateOver(LATELY_MS)),
    lastCalls: Math.round(callsOver(LAST_CALLS_MS)),
  };
}

/** The longest usual time from one minute with calls to the next, in hours that were about as busy as `hourCalls`. */
function pauseOf({ hours, minutes }: TrafficHistory, hourCalls: number, at: number): number {
  const isBusy = (time: number): boolean =>
    time > at - HOUR || (hours.get(floorTo(time, HOUR)) ?? 0) >= hourCalls / 2;
  let [longest, second, sameTime, watchedMs, last] = [0, 0, 0, 0, -Infinity];
  for (const minute of minutes.keys()) {
    if (minute > at) break;
    const [gap, ago] = [minute - last, at - last];
    if (gap < 2 * HOUR && ago > DAY / 2 && Math.abs(ago - Math.round(ago / DAY) * DAY) <= PAUSE.sameTimeMs)
      sameTime = Math.max(sameTime, gap);
    if (gap <= PAUSE.maxMs && (isBusy(last) || isBusy(minute))) {
      [longest, second] = [Math.max(longest, gap), Math.max(second, Math.min(longest, gap))];
      watchedMs += gap;
    }
    last = minute;
  }
  // The longest gap is left out, since it may have been an outage.
  return Math.max(MINUTE, second, sameTime, PAUSE.unwatchedMs * (1 - watchedMs / PAUSE.watchMs));
}

/** How calls usually go on from `at`, given their rate up to then. Returns nothing if they may well end there. */
export function usualTrafficAt(
  history: TrafficHistory,
  perMinute: number,
  at: number,
): UsualTraffic | undefined {
  const { hours } = history;
  const first = Math.min(...hours.keys());
  const known = Math.min(TRAFFIC_DAYS, Math.floor((at - first) / DAY));
  const days = Array.from({ length: Math.max(0, known) }, (_, index) => {
    const then = at - (index + 1) * DAY;
    const callsAt = (offset: number): number => hours.get(floorTo(then + offset, HOUR)) ?? 0;
    const level = Math.max(callsAt(-HOUR), callsAt(0));
    const next = Math.min(callsAt(0), callsAt(HOUR));
    // A server's first hour is not a whole one, so it shows no dip.
    const after = Math.min(
      floorTo(then, HOUR) === first ? level : next,
      callsAt(HOUR),
      callsAt(GOES_ON.forMs),
    );
    const dip = next / Math.max(1, Math.min(callsAt(-HOUR), callsAt(2 * HOUR)));
    return { ago: index + 1, level, dip, goesOn: after / level };
  });
  const isWeekly = ({ ago }: { ago: number }): boolean => ago % 7 === 0;
  const flowing = days.filter(({ level }) => level >= MIN_HOUR_CALLS);
  const knowsWeek = known >= 7;
  const isRegular = knowsWeek
    ? 2 * flowing.filter(isWeekly).length >= days.filter(isWeekly).length
    : flowing.length === days.length;
  if (flowing.length === 0 || !isRegular || median(flowing.map(({ dip }) => dip)) < DIP) return undefined;

  const shares = (some: typeof days): number[] => some.map(({ goesOn }) => goesOn);
  const goesOn = Math.min(
    1,
    lowest(shares(flowing), 5),
    lowest(shares(flowing.filter(isWeekly)), 3),
    // A schedule that changed yesterday must not page again today.
    ...shares(flowing.filter(({ ago }) => ago === 1)),
  );
  if (goesOn < GOES_ON.share) return undefined;
  const hourCalls = Math.min(60 * perMinute, median(flowing.map(({ level }) => level)));
  return {
    perMinute: (goesOn * hourCalls) / 60,
    pauseMs: pauseOf(history, hourCalls, at),
    days: flowing.length,
    knowsWeek,
  };
}

/** A stdio server's calls end when its user closes it, whatever is usual. */
export function wasClosedByUser(lifetimes: readonly Lifetime[], lastCallAt: number): boolean {
  const last = lifetimes.filter(
    ({ from, to }) => from <= lastCallAt + LAST_CALLS_MS && to >= lastCallAt - LAST_CALLS_MS,
  );
  return last.length > 0 && last.every(({ isStdio }) => isStdio);
}

/** The start of the silence that Tailwatch could have heard. */
export const silentFrom = (lastCallAt: number, heardSince = 0): number => Math.max(lastCallAt, heardSince);

/** Whether `minCount` calls would have come by now at the rate before, which makes the server's history worth reading. */
export const mayBeOverdue = (
  { lastCallAt, perMinute }: Pick<Traffic, 'lastCallAt' | 'perMinute'>,
  heardSince: number | undefined,
  minCount: number,
  now: number,
): boolean => {
  const silentMs = now - silentFrom(lastCallAt, heardSince);
  return silentMs >= MIN_SILENCE_MS && (perMinute * Math.min(silentMs, GOES_ON.forMs)) / MINUTE >= minCount;
};

/** Whether the silence has missed `minCount` calls, and is far longer than the server's pauses. */
export function isOverdue(
  { traffic, heardSince }: Pick<Evidence, 'traffic' | 'heardSince'>,
  minCount: number,
  now: number,
): boolean {
  if (!traffic?.usual || now - traffic.lastCallAt > MAX_SILENCE_MS) return false;
  const { lastCallAt, usual } = traffic;
  return (
    // Two minutes in a row with calls are a pause of one minute.
    now - silentFrom(lastCallAt, heardSince) >= PAUSE.times * usual.pauseMs - MINUTE &&
    mayBeOverdue({ lastCallAt, perMinute: usual.perMinute }, heardSince, minCount, now)
  );
}
