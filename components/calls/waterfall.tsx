import Link from 'next/link';
import type { ReactNode } from 'react';
import { formatDuration } from '@/lib/model/format';
import type { Outcome } from '@/protocol/conventions';
import { OUTCOME_STYLES } from '../outcomes';
import { OutcomeMark } from './outcome-mark';

export interface Stretch {
  name: string;
  note?: string;
  href?: string;
  isCurrent?: boolean;
  outcome: Outcome;
  start: number;
  durationMs: number;
}

/** Stretches of time on one axis. */
export function Waterfall({ stretches }: { stretches: readonly Stretch[] }): ReactNode {
  const first = Math.min(...stretches.map(({ start }) => start));
  const whole = Math.max(...stretches.map(({ start, durationMs }) => start + durationMs - first)) || 1;
  const percent = (ms: number): string => `${(100 * ms) / whole}%`;
  return (
    <ol>
      {stretches.map(({ name, note, href, isCurrent, outcome, start, durationMs }, at) => (
        <li
          key={at}
          aria-current={isCurrent || undefined}
          className={`relative grid grid-cols-[1fr_auto_4rem] items-center gap-x-3 gap-y-1.5 border-t border-line px-3 py-2 aria-[current]:bg-hover lg:grid-cols-[18rem_9rem_4rem_1fr] ${href ? 'hover:bg-hover' : ''}`}
        >
          <div className="wrap-anywhere">
            {href ? (
              <Link href={href} prefetch={false} className="after:absolute after:inset-0">
                {name}
              </Link>
            ) : (
              <span className="font-medium">{name}</span>
            )}
            {note && <p className="text-xs text-soft">{note}</p>}
          </div>
          <OutcomeMark outcome={outcome} />
          <span className="text-right whitespace-nowrap tabular-nums">{formatDuration(durationMs)}</span>
          <div title={`Began ${formatDuration(start - first)} in`} className="mr-0.5 max-lg:col-span-full">
            <div
              className="h-2.5 min-w-0.5 rounded-xs"
              style={{
                marginLeft: percent(start - first),
                width: percent(durationMs),
                background: OUTCOME_STYLES[outcome].color,
              }}
            />
          </div>
        </li>
      ))}
    </ol>
  );
}
