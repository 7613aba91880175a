import { DAY, MINUTE } from '@/lib/model/time';
import { formatClock, formatDay } from '../clock';

const TICK_MINUTES = [0.5, 1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720, 1440, 2880, 10_080];

/** Picks up to about `most` of the steps that begin at round times on the reader's clock, where the steps allow it. */
export function roundSteps<Step>(
  steps: readonly Step[],
  timeOf: (step: Step) => number,
  { stepMs, most }: { stepMs: number; most: number },
): Step[] {
  const least = (steps.length * stepMs) / most;
  const every = TICK_MINUTES.map((minutes) => minutes * MINUTE).find(
    (ms) => ms >= least && ms % stepMs === 0,
  );
  const isRound = (time: number): boolean =>
    (time - new Date(time).getTimezoneOffset() * MINUTE) % (every ?? Math.ceil(least / DAY) * DAY) < stepMs;
  return steps.filter((step) => isRound(timeOf(step)));
}

export function formatTick(time: number, stepMs: number): string {
  const startsDay = formatDay(time) !== formatDay(time - stepMs);
  return startsDay ? formatDay(time) : formatClock(time, time % MINUTE !== 0);
}
