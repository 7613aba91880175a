import type { ReactNode } from 'react';
import { formatAge, formatDuration, plural } from '@/lib/model/format';
import type { JobView } from '@/lib/store/jobs/view';
import type { Usual } from '@/lib/store/rollups/usual';
import { NoData } from '../figures';

interface Props {
  ms: number | null;
  /** The work has ended, so the figure no longer counts up. */
  final?: boolean;
}

/** Shows whole seconds while the time counts up, and three digits once it is final. */
export function Elapsed({ ms, final }: Props): ReactNode {
  if (ms === null) return <NoData />;
  return final || ms >= 120_000 ? formatDuration(ms) : formatAge(ms);
}

/** Shows the age of a job or a call, on a track that marks the usual p50 and p99. Waiting for the caller is not compared. */
export function Age({
  ms: ageMs,
  usual,
  final,
  waitedMs = 0,
}: Props & { usual: Usual | null; waitedMs?: number }): ReactNode {
  const ms = ageMs && Math.max(0, ageMs - waitedMs);
  const isLate = ms !== null && usual !== null && ms > usual.p99Ms * 1.01;
  const at = (value: number): string => `${(100 * value) / Math.max(ms ?? 0, 1.25 * (usual?.p99Ms ?? 1))}%`;
  return (
    <div title={usual ? `From ${plural(usual.samples, 'success')} in the last week` : undefined}>
      <div className="flex items-center gap-2.5 lg:flex-row-reverse">
        <span className={`min-w-12 ${isLate ? 'font-medium text-warn' : ''}`}>
          <Elapsed ms={ageMs} final={final} />
        </span>
        {usual && ms !== null && (
          <span aria-hidden className="relative h-1 w-24 rounded-full bg-line">
            <span
              className={`absolute inset-y-0 left-0 rounded-full ${isLate ? 'bg-warn' : 'bg-p50'}`}
              style={{ width: at(ms) }}
            />
            {[usual.p50Ms, usual.p99Ms].map((mark, index) => (
              <span key={index} className="absolute -inset-y-0.75 w-px bg-ink" style={{ left: at(mark) }} />
            ))}
          </span>
        )}
      </div>
      <span className="block text-xs font-normal text-soft">
        {usual
          ? `p50 ${formatDuration(usual.p50Ms)} · p99 ${formatDuration(usual.p99Ms)}`
          : 'No success to compare with'}
      </span>
    </div>
  );
}

export function LastProgress({ progress, quietMs }: Pick<JobView, 'progress' | 'quietMs'>): ReactNode {
  return progress === null || quietMs === null ? <NoData /> : `${formatAge(quietMs)} ago`;
}
