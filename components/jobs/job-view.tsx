'use client';

import type { ReactNode } from 'react';
import { formatCount } from '@/lib/model/format';
import type { JobDetail } from '@/lib/views/jobs/describe-job';
import { useLive } from '../api';
import { Timestamp } from '../clock';
import { Stat } from '../figures';
import { jobHref, ServerLink } from '../links';
import { Shell } from '../shell';
import { Age, Elapsed, LastProgress } from './age';
import { describeTrouble, hasEnded, JobBadge, JobProgress } from './job-status';
import { JobTimeline } from './timeline';

export function JobPageView({ initial }: { initial: JobDetail }): ReactNode {
  const live = useLive(`/api/v1${jobHref(initial)}`, initial);
  const job = live.data;
  const final = hasEnded(job);
  const figures: Record<string, ReactNode> = {
    ...(job.task
      ? { 'Awaiting input': <Elapsed ms={job.waitedMs || null} final={!job.waiting} /> }
      : { Queued: <Elapsed ms={job.queuedMs} final={final || job.runningMs !== null} /> }),
    Running: <Elapsed ms={job.runningMs} final={final} />,
    Deadline: <Elapsed ms={job.limitMs} final />,
    'Last progress': <LastProgress {...job} />,
    Polls: formatCount(job.polls),
  };
  const trouble = describeTrouble(job);

  return (
    <Shell feeds={[live]} section="jobs">
      <div>
        <div className="flex flex-wrap items-center gap-x-2 gap-y-1">
          <h1 className="text-xl font-semibold wrap-anywhere">{job.name}</h1>
          <JobBadge job={job} />
          <span className="tag truncate">{job.environment}</span>
          {job.task && <span className="tag">native task</span>}
          {job.synthetic && <span className="tag">synthetic</span>}
        </div>
        {trouble && <p className="mt-1 wrap-anywhere">{trouble}</p>}
        <p className="mt-1 wrap-anywhere text-soft">
          On <ServerLink of={job} className="link" /> since <Timestamp at={job.createdAt} seconds />
          {job.endedAt && (
            <>
              , {job.state === 'lost' ? 'last heard of' : 'until'} <Timestamp at={job.endedAt} seconds />
            </>
          )}
          {job.client && `, for ${job.client}`}.{' '}
          <span title="A one-way hash of the job’s handle: nothing can be fetched with it">Id {job.id}</span>
        </p>
      </div>
      <section aria-label="Summary" className="panel flex flex-col gap-3 p-3">
        <div>
          <JobProgress job={job} />
        </div>
        <dl className="grid grid-cols-3 gap-x-2 gap-y-3 tabular-nums md:grid-cols-7">
          <Stat
            label={final ? 'Duration' : 'Age'}
            className="col-span-3 *:last:w-fit @max-[18rem]:*:last:w-full @max-[18rem]:col-span-full! md:col-span-2"
          >
            <Age ms={job.ageMs} waitedMs={job.waitedMs} usual={job.usual} final={final} />
          </Stat>
          {Object.entries(figures).map(([label, value]) => (
            <Stat key={label} label={label} className="whitespace-nowrap">
              {value}
            </Stat>
          ))}
        </dl>
      </section>
      <JobTimeline job={job} />
    </Shell>
  );
}
