import type { ReactNode } from 'react';
import { formatCount } from '@/lib/model/format';
import type { JobList } from '@/lib/store/jobs/list-jobs';
import type { JobFilter } from '@/lib/store/jobs/sorts';
import { Button } from '../controls';

/** The worst comes first. */
export const FILTER_STYLES: Record<JobFilter, { label: string; tone?: string }> = {
  stalled: { label: 'Stalled', tone: 'text-bad' },
  lost: { label: 'Lost', tone: 'text-bad' },
  failed: { label: 'Failed', tone: 'text-bad' },
  timed_out: { label: 'Timed out', tone: 'text-bad' },
  runs_on: { label: 'Overrunning', tone: 'text-warn' },
  abandoned: { label: 'Abandoned', tone: 'text-warn' },
  cancelled: { label: 'Cancelled' },
  cancel_requested: { label: 'Cancelling' },
  pending: { label: 'Pending' },
  ready: { label: 'Ready' },
  expired: { label: 'Expired' },
};

export const countInWords = ({ counts, countsCut }: JobList, filter: JobFilter): string =>
  `${countsCut.includes(filter) ? 'at least ' : ''}${formatCount(counts[filter])}`;

type Props = { list: JobList; chosen: JobFilter | undefined; onChoose: (state?: JobFilter) => void };

const CHIP =
  'control flex items-center gap-x-1.5 whitespace-nowrap hover:bg-hover aria-pressed:border-link aria-pressed:bg-hover';

/** Each count leads to just the jobs that it counted. */
export function StateCounts({ list, chosen, onChoose }: Props): ReactNode {
  const filters = (Object.keys(FILTER_STYLES) as JobFilter[]).filter(
    (filter) => list.counts[filter] > 0 || filter === chosen,
  );
  if (filters.length === 0) return null;
  return (
    <fieldset aria-label="State" className="flex min-w-0 flex-wrap gap-1.5">
      <Button aria-pressed={!chosen} onClick={() => onChoose()} className={CHIP}>
        All
      </Button>
      {filters.map((filter) => (
        <Button
          key={filter}
          aria-pressed={filter === chosen}
          onClick={() => onChoose(filter)}
          className={CHIP}
        >
          {FILTER_STYLES[filter].label}{' '}
          <span className={`font-medium tabular-nums ${FILTER_STYLES[filter].tone ?? 'text-soft'}`}>
            {countInWords(list, filter)}
          </span>
        </Button>
      ))}
    </fieldset>
  );
}
