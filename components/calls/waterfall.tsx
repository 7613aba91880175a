import type { ReactNode } from 'react';
import { isolate } from '@/lib/model/direction';
import { formatDuration } from '@/lib/model/format';
import type { Outcome } from '@/protocol/conventions';
import { Link } from '../links';
import { OUTCOME_STYLES, OutcomeMark } from '../outcomes';

export interface WaterfallRow {
  name: string;
  note?: string;
  href?: string;
  isCurrent?: boolean;
  outcome: Outcome;
  start: number;
  durationMs: number;
  /** Time beyond `durationMs` that was not the server's. */
  pausedMs: number;
}

export function Waterfall({ rows }: { rows: readonly WaterfallRow[] }): ReactNode {
  const first = Math.min(...rows.map(({ start }) => start));
  const whole =
    Math.max(...rows.map(({ start, durationMs, pausedMs }) => start + durationMs + pausedMs - first)) || 1;
  const percent = (ms: number): string => `${(100 * ms) / whole}%`;
  return (
    <ol>
      {rows.map(({ name, note, href, isCurrent, outcome, start, durationMs, pausedMs }, at) => (
        <li
          key={at}
          aria-current={isCurrent || undefined}
          className={`relative grid grid-cols-[1fr_auto_4rem] items-center gap-x-3 gap-y-1.5 border-t border-line px-3 py-2 aria-[current]:bg-hover lg:grid-cols-[18rem_9rem_4rem_1fr] ${href ? 'hover:bg-hover' : ''}`}
        >
          <div className="wrap-anywhere">
            {href ? (
              <Link href={href} className="after:absolute after:inset-0">
                {name}
              </Link>
            ) : (
              <span className="font-medium">{name}</span>
            )}
            {note && <p className="text-xs text-soft">{isolate(note)}</p>}
          </div>
          <OutcomeMark outcome={outcome} />
          <span className="text-right whitespace-nowrap tabular-nums">{formatDuration(durationMs)}</span>
          <div
            title={`Began ${formatDuration(start - first)} in`}
            className="mr-0.5 flex max-lg:col-span-full"
          >
            <div className="shrink-0" style={{ width: percent(start - first) }} />
            {pausedMs >= 1 && (
              <div
                title={`${formatDuration(pausedMs)} in all was not the server’s time`}
                className="h-2.5 rounded-xs bg-[repeating-linear-gradient(120deg,currentColor_0_4px,transparent_4px_9px)] text-soft opacity-45"
                style={{ width: percent(pausedMs) }}
              />
            )}
            <div
              className="h-2.5 min-w-0.5 shrink-0 rounded-xs"
              style={{ width: percent(durationMs), background: OUTCOME_STYLES[outcome].color }}
            />
          </div>
        </li>
      ))}
    </ol>
  );
}
