import type { ReactNode } from 'react';
import type { Verdict } from '@/lib/advice/advise';
import type { ToolAdvice } from '@/lib/advice/advise-server';
import { formatDuration, plural } from '@/lib/format';

const HEADLINES: Record<Verdict, { say: (timeout: string) => string; style: string }> = {
  insufficient_data: { say: () => 'Too few to say', style: 'text-soft' },
  provisional: { say: (timeout) => (timeout ? `${timeout}, provisional` : 'No advice yet'), style: '' },
  set: { say: (timeout) => `Set to ${timeout}`, style: 'font-semibold' },
  raise: { say: (timeout) => `Raise to ${timeout}`, style: 'font-semibold text-warn' },
  lower: { say: (timeout) => `Lower to ${timeout}`, style: 'font-semibold' },
  keep: { say: (timeout) => `Keep ${timeout}`, style: '' },
  hangs: { say: (timeout) => `Hangs: do not go past ${timeout}`, style: 'font-semibold text-bad' },
};

export function Advice({ advice }: { advice: ToolAdvice }): ReactNode {
  const { verdict, timeoutMs, reason, samples, days } = advice;
  const noun = advice.kind === 'job' ? 'job' : 'call';
  const { say, style } = HEADLINES[verdict];
  return (
    <>
      <span className={style}>{say(timeoutMs === null ? '' : formatDuration(timeoutMs))}</span>{' '}
      <span className="block text-xs text-soft">
        {reason} {verdict !== 'insufficient_data' && `From ${plural(samples, noun)} in ${days} days.`}
      </span>
    </>
  );
}
