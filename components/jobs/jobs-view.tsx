'use client';

import type { ReactNode } from 'react';
import { formatCount, plural } from '@/lib/model/format';
import type { JobList } from '@/lib/store/jobs/list-jobs';
import { isUnderWay } from '@/lib/store/jobs/under-way';
import type { JobView } from '@/lib/store/jobs/view';
import type { Running, RunningCall } from '@/lib/store/live/running';
import { RangePicker } from '../range-picker';
import { Nothing, Section } from '../section';
import { Shell } from '../shell';
import { PROGRESS_POLL_MS, useLive } from '../use-live';
import { RANGE_PARAMS, useUrl } from '../use-url';
import { CallsTable, JobsTable } from './work-table';

const MOST_CALLS = 100;
const MOST_JOBS = 1_000;

interface Props {
  initial: { list: JobList; running: Running };
}

export function JobsView({ initial }: Props): ReactNode {
  const url = useUrl();
  const filters = ['server', 'environment'];
  const limit = Number(url.get('limit') ?? initial.list.limit);
  const feeds = {
    list: useLive(
      `/api/v1/jobs${url.query([...RANGE_PARAMS, ...filters], { limit: String(limit) })}`,
      initial.list,
      PROGRESS_POLL_MS,
    ),
    running: useLive(`/api/v1/running${url.query(filters)}`, initial.running, PROGRESS_POLL_MS),
  };
  const list = feeds.list.data;
  const open = list.jobs.filter(isUnderWay);
  const over = list.jobs.filter((job) => !isUnderWay(job));
  // A wait stands for its job, which is listed already.
  const all = [...feeds.running.data.calls.filter((call) => !call.wait), ...feeds.running.data.overruns];
  const calls = all.toSorted((a, b) => Number(b.stuck) - Number(a.stuck)).slice(0, MOST_CALLS);

  const isMixed = new Set([...list.jobs, ...calls].map((work) => work.environment)).size > 1;
  const place = ({ server, environment }: JobView | RunningCall): string =>
    isMixed ? `${server} (${environment})` : server;
  const troubled =
    open.filter((job) => job.marks.length > 0).length + all.filter((call) => call.stuck).length;
  const filter = filters.map(url.get).filter(Boolean).join(' in ');
  const shown = (count: number, of: number): string =>
    count < of ? `${formatCount(count)} of ${formatCount(of)} shown` : '';

  return (
    <Shell feeds={Object.values(feeds)} section="jobs">
      <div className="flex flex-wrap items-center gap-2">
        <h1 className="mr-auto text-lg font-semibold">
          {plural(list.open, 'job')} and {plural(all.length, 'call')} under way
          {troubled > 0 && <span className="text-bad">, {formatCount(troubled)} in trouble</span>}
        </h1>
        {filter && (
          <button
            type="button"
            title="Show the whole fleet"
            onClick={() => url.set({ server: undefined, environment: undefined })}
            className="control max-w-full truncate border-link"
          >
            {filter} <span className="pl-1 text-soft">✕</span>
          </button>
        )}
      </div>
      <Section title="Jobs under way" aside={shown(open.length, list.open)}>
        {open.length > 0 ? (
          <JobsTable jobs={open} over={false} place={place} />
        ) : (
          <Nothing>
            No job is under way.
            {over.length === 0 &&
              ' Jobs come from the shim’s registerJob, or from its jobs option for tools written by hand.'}
          </Nothing>
        )}
      </Section>
      <Section title="Calls over 1 s" aside={shown(calls.length, all.length)}>
        {calls.length > 0 ? (
          <CallsTable calls={calls} place={place} />
        ) : (
          <Nothing>No call has been running for over 1 s.</Nothing>
        )}
      </Section>
      <div className="mt-2 -mb-1 flex justify-end">
        <RangePicker frame={list} />
      </div>
      <Section
        title="Jobs that are over"
        aside={over.length > 1 && 'Lost and abandoned first, then the newest'}
      >
        {over.length > 0 ? (
          <JobsTable jobs={over} over place={place} />
        ) : (
          <Nothing>No job ended in this range.</Nothing>
        )}
        {list.more && limit < MOST_JOBS && (
          <button
            type="button"
            onClick={() => url.set({ limit: String(Math.min(MOST_JOBS, limit * 4)) }, 'replace')}
            className="border-t border-line p-2 text-link"
          >
            Show more jobs
          </button>
        )}
      </Section>
    </Shell>
  );
}
