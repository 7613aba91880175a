/** How a list of jobs is divided and filtered. The API and the Jobs page both go by this. */
import { JOB_STATES } from '../../../protocol/conventions';
import type { JobView } from './view';

export const isUnderWay = ({ state, marks }: JobView): boolean =>
  marks.includes('runs_on') ||
  ((state === 'pending' || state === 'cancel_requested') && !marks.includes('abandoned'));

/** Each part has a limit of its own, so that none can push another off the list. */
export const JOB_PARTS = ['open', 'lost', 'abandoned', 'failed', 'cancelled', 'ready'] as const;
export type JobPart = (typeof JOB_PARTS)[number];

export function partOf(job: JobView): JobPart {
  if (isUnderWay(job)) return 'open';
  if (job.marks.includes('lost')) return 'lost';
  if (job.marks.includes('abandoned')) return 'abandoned';
  return job.state === 'failed' || job.state === 'cancelled' ? job.state : 'ready';
}

/** A job whose result has expired still shows how it ended, so `expired` finds none. */
export const JOB_FILTERS = [...JOB_STATES, 'lost', 'timed_out', 'stalled', 'runs_on', 'abandoned'] as const;
export type JobFilter = (typeof JOB_FILTERS)[number];

/** A job is found by its state and by each of its marks. */
export const isFoundBy = ({ state, marks, outcome }: JobView, filter: JobFilter): boolean =>
  filter === 'timed_out' ? outcome === 'timeout' : [state, ...marks].some((own) => own === filter);
