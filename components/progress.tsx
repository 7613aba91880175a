import type { ReactNode } from 'react';
import { isolate } from '@/lib/model/direction';
import { formatAge, formatCount } from '@/lib/model/format';

export interface Progress {
  progress: number | null;
  total: number | null;
  message: string | null;
}

const TONES = { moving: 'text-link', stuck: 'text-timeout', still: 'text-soft' } as const;

type Props = Progress & { name: string; tone: keyof typeof TONES };

/** Without a total the bar is striped, since nobody knows how much is left. */
export function ProgressBar({ name, progress, total, tone }: Props): ReactNode {
  const done =
    progress !== null && total !== null && total > 0 ? Math.min(1, Math.max(0, progress / total)) : undefined;
  const color = TONES[tone === 'moving' && progress === null ? 'still' : tone];
  return (
    <div
      // oxlint-disable-next-line jsx-a11y/prefer-tag-over-role -- a native bar cannot animate its value
      role="progressbar"
      aria-label={`Progress of ${name}`}
      aria-valuenow={done === undefined ? undefined : Math.round(done * 100)}
      className={`my-1.5 h-1.5 overflow-hidden rounded-full bg-line ${color}`}
    >
      {done === undefined ? (
        <div
          className={`h-full bg-[repeating-linear-gradient(120deg,currentColor_0_4px,transparent_4px_9px)] opacity-45 ${tone === 'moving' ? 'motion-safe:animate-pulse' : ''}`}
        />
      ) : (
        <div
          className="h-full rounded-full bg-current motion-safe:transition-[width] motion-safe:duration-500"
          style={{ width: `${done * 100}%` }}
        />
      )}
    </div>
  );
}

/** Says what a running call is doing. */
export const describeRunning = (
  call: Progress & { waitingForCaller: boolean; callerWaitMs: number },
): string =>
  call.waitingForCaller
    ? `Waiting for the caller, ${formatAge(call.callerWaitMs)} so far`
    : describeProgress(call);

/** Returns text such as "4/10 · page 4 of 10". */
export function describeProgress({ progress, total, message }: Progress): string {
  if (progress === null) return message ?? 'No progress reported';
  // A bare 0 adds nothing to a message.
  const alone = progress === 0 && message ? '' : formatCount(progress);
  const count = total === null ? alone : `${formatCount(progress)}/${formatCount(total)}`;
  return isolate([count, message].filter(Boolean).join(' · '));
}
