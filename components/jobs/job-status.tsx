import type { ReactNode } from 'react';
import { isolate } from '@/lib/model/direction';
import type { JobMark, JobView } from '@/lib/store/jobs/view';
import { Badge, type Tone } from '../badges';
import { describeProgress, ProgressBar } from '../progress';

const MARKS: Record<JobMark, [string, Tone]> = {
  stalled: ['Stalled', 'bad'],
  lost: ['Lost', 'bad'],
  runs_on: ['Runs on', 'warn'],
  abandoned: ['Abandoned', 'warn'],
};

const isQueued = ({ state, queuedMs, runningMs }: JobView): boolean =>
  state === 'pending' && queuedMs !== null && runningMs === null;

export const hasEnded = ({ outcome, state }: JobView): boolean => outcome !== null || state === 'lost';

function labelOf(job: JobView): [string, Tone] {
  if (job.stateMissing) return ['No state', 'warn'];
  if (job.marks[0]) return MARKS[job.marks[0]];
  if (job.state === 'failed') return [job.outcome === 'timeout' ? 'Timed out' : 'Failed', 'bad'];
  if (job.state === 'pending' && job.failedChecks > 0) return ['No answer', 'warn'];
  if (job.state === 'pending' && job.waiting) return ['Needs input', 'quiet'];
  if (job.state === 'pending') return [isQueued(job) ? 'Queued' : 'Running', 'quiet'];
  return [job.state === 'ready' ? 'Ready' : job.state === 'cancelled' ? 'Cancelled' : 'Cancelling', 'quiet'];
}

export function JobBadge({ job }: { job: JobView }): ReactNode {
  const [label, tone] = labelOf(job);
  return <Badge tone={tone}>{label}</Badge>;
}

export function describeTrouble({ note, reason }: JobView): string | null {
  const text = note ?? reason;
  return text && isolate(text[0]!.toUpperCase() + text.slice(1));
}

export function JobProgress({ job }: { job: JobView }): ReactNode {
  const { state, marks, declared } = job;
  const unfinished = job.outcome === null;
  if (!unfinished && (state === 'ready' || job.progress === null)) {
    const fate = job.fetchedAt ? 'Result fetched' : 'Result not fetched';
    return <span className="text-xs text-soft">{state === 'ready' ? fate : 'No progress reported'}</span>;
  }
  const moving =
    unfinished &&
    state !== 'lost' &&
    !isQueued(job) &&
    !job.waiting &&
    job.failedChecks === 0 &&
    !marks.includes('abandoned');
  const words = isQueued(job)
    ? 'Waiting for a place'
    : job.waiting
      ? ['Waiting for its caller', job.message].filter(Boolean).join(' · ')
      : declared
        ? 'Hand-written tools report no progress'
        : job.failedChecks > 0 && job.progress === null
          ? 'Unknown while its checks fail'
          : describeProgress(job);
  return (
    <>
      <ProgressBar {...job} tone={marks.includes('stalled') ? 'stuck' : moving ? 'moving' : 'still'} />
      <span title={words} className="text-xs text-soft lg:line-clamp-1">
        {words}
      </span>
    </>
  );
}
