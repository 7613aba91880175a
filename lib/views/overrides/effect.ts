/** What an override would have done to a set of calls. */
import type { z } from 'zod';
import type { OverrideSettings } from '../../../protocol/overrides';
import { formatAge, formatCount, formatDuration, plural } from '../../model/format';
import { binOf, type Histogram, valueOf } from '../../model/histogram';
import { number, object } from '../../model/shapes';
import { callsIn } from '../../model/stats';
import type { Tally } from '../../model/tally';
import { MINUTE } from '../../model/time';

// A timer fires a little late, so a call that ended this soon after a limit ended at it.
const TIMER_LATENESS = 1.05;

export const effectSchema = object({
  calls: number,
  cut: number.describe('Calls that succeeded, and that it would have cut off or refused.'),
  sooner: number.describe('Calls that failed or were given up, and that it would have ended sooner.'),
  savedMs: number.describe('The waiting that this would have saved their callers.'),
  longer: number.describe('Calls that timed out or were refused, and that it would have let run on.'),
  rescued: number.describe('Those of them whose work is known to have finished within the new timeout.'),
});
export type Effect = z.infer<typeof effectSchema>;

function sumOver(histogram: Histogram, each: (bin: number) => number): number {
  let sum = 0;
  for (const [bin, count] of histogram) sum += count * each(bin);
  return sum;
}

export function effectOf(tally: Tally, { timeoutMs, circuit }: OverrideSettings): Effect {
  const calls = callsIn(tally);
  const unanswered = (each: (bin: number) => number): number =>
    sumOver(tally.timedOut, each) + sumOver(tally.cutOff, each);
  if (circuit === 'open') {
    const sooner = calls - tally.ok - tally.rejected;
    return { calls, cut: tally.ok, sooner, savedMs: Math.round(unanswered(valueOf)), longer: 0, rescued: 0 };
  }
  const admitted = circuit === 'closed' ? tally.rejected : 0;
  if (!timeoutMs) return { calls, cut: 0, sooner: 0, savedMs: 0, longer: admitted, rescued: 0 };
  const edge = binOf(timeoutMs);
  const isPast = (bin: number): number => Number(valueOf(bin) > TIMER_LATENESS * timeoutMs);
  const longer = sumOver(tally.timedOut, (bin) => Number(bin < edge - 1));
  return {
    calls,
    cut: sumOver(tally.finished, (bin) => Number(bin > edge)),
    sooner: unanswered(isPast),
    savedMs: Math.round(unanswered((bin) => isPast(bin) * (valueOf(bin) - timeoutMs))),
    longer: longer + admitted,
    rescued: Math.min(
      longer,
      sumOver(tally.ranOn, (bin) => Number(bin <= edge)),
    ),
  };
}

const wait = (ms: number): string => (ms < MINUTE ? formatDuration(ms) : formatAge(ms));

/** "Of 412 calls in the last 15 min, it would have cut off 2 that succeeded, and ended 60 …" */
export function describeEffect(
  effect: Effect,
  { timeoutMs, circuit }: OverrideSettings,
  when: string,
): string {
  const { calls, cut, sooner, savedMs, longer, rescued } = effect;
  if (calls === 0) return `There were no calls ${when} to try it on`;
  const saved = savedMs > 0 ? `, which saves ${wait(savedMs)} of waiting` : '';
  const good = `${cut === 0 ? 'none' : formatCount(cut)} that succeeded`;
  const parts =
    circuit === 'open'
      ? [`refused ${good}`, sooner > 0 && `refused ${formatCount(sooner)} that failed anyway${saved}`]
      : [
          timeoutMs && `cut off ${good}`,
          sooner > 0 && `ended ${formatCount(sooner)} sooner that got no answer anyway${saved}`,
          (longer > 0 || !timeoutMs) &&
            `let ${formatCount(longer)} run that ${circuit ? 'were refused' : 'timed out'}${circuit && timeoutMs ? ' or timed out' : ''}`,
        ];
  const known =
    longer > 0 && timeoutMs && circuit !== 'open'
      ? `. ${rescued === 0 ? 'None' : formatCount(rescued)} of those ${rescued > 1 ? 'are' : 'is'} known to have finished in that time`
      : '';
  return `Of ${plural(calls, 'call')} ${when}, it would have ${parts.filter(Boolean).join(', and ')}${known}`;
}
