'use client';

import Link from 'next/link';
import type { ReactNode } from 'react';
import { formatAge, formatCount } from '@/lib/model/format';
import type { JobDetail } from '@/lib/views/jobs/describe-job';
import { Moment } from '../clock';
import { NoData } from '../figures';
import { jobHref, serverHref } from '../links';
import { Shell } from '../shell';
import { PROGRESS_POLL_MS, useLive } from '../use-live';
import { Age, Elapsed } from './age';
import { JobBadge, JobProgress, troubleOf } from './job-status';
import { Timeline } from './timeline';

export function JobPageView({ initial }: { initial: JobDetail }): ReactNode {
  const live = useLive(`/api/v1${jobHref(initial)}`, initial, PROGRESS_POLL_MS);
  const job = live.data;
  const final = job.outcome !== null || job.state === 'lost';
  const figures: Record<string, ReactNode> = {
    Queued: <Elapsed ms={job.queuedMs} final={final || job.runningMs !== null} />,
    Running: <Elapsed ms={job.runningMs} final={final} />,
    Deadline: <Elapsed ms={job.limitMs} final />,
    'Last progress':
      job.quietMs === null || job.progress === null ? <NoData /> : `${formatAge(job.quietMs)} ago`,
    Polls: formatCount(job.polls),
  };
  const trouble = troubleOf(job);

  return (
    <Shell feeds={[live]} section="jobs">
      <div>
        <div className="flex flex-wrap items-center gap-x-2 gap-y-1">
          <h1 className="text-xl font-semibold wrap-anywhere">{job.name}</h1>
          <JobBadge job={job} />
          <span className="tag truncate">{job.environment}</span>
          {job.synthetic && <span className="tag">synthetic</span>}
        </div>
        {trouble && <p className="mt-1 wrap-anywhere">{trouble}</p>}
        <p className="mt-1 wrap-anywhere text-soft">
          On{' '}
          <Link href={serverHref(job)} prefetch={false} className="link">
            {job.server}
          </Link>{' '}
          since <Moment at={job.createdAt} seconds />
          {job.client && `, for ${job.client}`}.{' '}
          <span title="A one-way hash of the job’s handle: nothing can be fetched with it">Id {job.id}</span>
        </p>
      </div>
      <section aria-label="Summary" className="panel flex flex-col gap-3 p-3">
        <div>
          <JobProgress job={job} />
        </div>
        <dl className="grid grid-cols-3 gap-x-2 gap-y-3 tabular-nums md:grid-cols-7">
          <div className="col-span-3 md:col-span-2">
            <dt className="text-xs text-soft">{final ? 'Duration' : 'Age'}</dt>
            <dd className="w-fit font-medium sm:text-xl">
              <Age ms={job.ageMs} usual={job.usual} final={final} />
            </dd>
          </div>
          {Object.entries(figures).map(([label, value]) => (
            <div key={label}>
              <dt className="text-xs text-soft">{label}</dt>
              <dd className="font-medium whitespace-nowrap sm:text-xl">{value}</dd>
            </div>
          ))}
        </dl>
      </section>
      <Timeline job={job} />
    </Shell>
  );
}
