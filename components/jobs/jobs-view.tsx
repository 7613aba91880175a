'use client';

import type { ReactNode } from 'react';
import { formatCount, plural } from '@/lib/model/format';
import type { JobList } from '@/lib/store/jobs/list-jobs';
import { isUnderWay } from '@/lib/store/jobs/under-way';
import type { JobView } from '@/lib/store/jobs/view';
import type { Running, RunningCall } from '@/lib/store/live/running';
import { useLive } from '../api';
import { Button, Select, ShowMore } from '../controls';
import { RangePicker } from '../range-picker';
import { EmptyState, Section } from '../section';
import { Shell } from '../shell';
import { RANGE_PARAMS, useUrl } from '../use-url';
import { JobsTable, RunningCallsTable } from './work-table';

const MAX_CALLS = 100;
const MAX_JOBS = 1_000;

const HOW_TO_START =
  ' Jobs come from native tasks, from the shim’s registerJob, or from its jobs option for tools written by hand.';

const STATES: Record<JobView['state'], string> = {
  pending: 'Pending',
  cancel_requested: 'Cancelling',
  ready: 'Ready',
  failed: 'Failed',
  cancelled: 'Cancelled',
  lost: 'Lost',
};

interface Props {
  initial: { list: JobList; running: Running };
}

export function JobsView({ initial }: Props): ReactNode {
  const url = useUrl();
  const filters = ['server', 'environment'];
  const state =
    url
      .get('state')
      ?.trim()
      .toLowerCase()
      .replace(/[\s-]+/g, '_') ?? '';
  const limit = Number(url.get('limit') ?? initial.list.limit);
  const feeds = {
    list: useLive(
      `/api/v1/jobs${url.query([...RANGE_PARAMS, ...filters, 'state'], { limit: String(limit) })}`,
      initial.list,
    ),
    running: useLive(`/api/v1/running${url.query(filters)}`, initial.running),
  };
  const list = feeds.list.data;
  const open = list.jobs.filter(isUnderWay);
  const over = list.jobs.filter((job) => !isUnderWay(job));
  // Calls of wait tools are left out, since their jobs are listed already.
  const { calls: running, overruns, unlisted } = feeds.running.data;
  const all = state ? [] : [...running.filter((call) => !call.wait), ...overruns];
  const calls = all.toSorted((a, b) => Number(b.stuck) - Number(a.stuck)).slice(0, MAX_CALLS);

  const isMixed = new Set([...list.jobs, ...calls].map((work) => work.environment)).size > 1;
  const serverLabel = ({ server, environment }: JobView | RunningCall): string =>
    isMixed ? `${server} (${environment})` : server;
  const troubled =
    open.filter((job) => job.marks.length > 0).length + all.filter((call) => call.stuck).length;
  const filter = filters.map(url.get).filter(Boolean).join(' in ');
  const shown = (count: number, of: number): string =>
    count < of ? `${formatCount(count)} of ${formatCount(of)} shown` : '';

  const stateLabel = Object.hasOwn(STATES, state) ? STATES[state as JobView['state']] : state;
  const kind = state ? `${stateLabel.toLowerCase()} job` : 'job';
  const isOpenState = state === 'pending' || state === 'cancel_requested';

  return (
    <Shell feeds={Object.values(feeds)} section="jobs">
      <div className="flex flex-wrap items-center gap-2">
        <h1 className="mr-auto text-lg font-semibold">
          {state
            ? `${list.more ? 'Over ' : ''}${plural(list.jobs.length, kind)}`
            : `${plural(list.open, 'job')} and ${plural(all.length + unlisted, 'call')} under way`}
          {troubled > 0 && <span className="text-bad">, {formatCount(troubled)} in trouble</span>}
        </h1>
        {filter && (
          <Button
            title="Show the whole fleet"
            onClick={() => url.set({ server: undefined, environment: undefined })}
            className="control max-w-full truncate border-link"
          >
            {filter} <span className="pl-1 text-soft">✕</span>
          </Button>
        )}
        <Select
          aria-label="State"
          value={state}
          options={Object.entries({ '': 'Any state', ...STATES, ...(state && { [state]: stateLabel }) })}
          onChange={(chosen) => url.set({ state: chosen || undefined })}
          className={state && 'border-link'}
        />
      </div>
      {(!state || isOpenState || open.length > 0) && (
        <Section
          title="Jobs under way"
          aside={shown(open.length, list.open)}
          empty={
            open.length === 0 && `No ${kind} is under way.${over.length === 0 && !state ? HOW_TO_START : ''}`
          }
        >
          <JobsTable jobs={open} over={false} serverLabel={serverLabel} />
        </Section>
      )}
      {!state && (
        <Section
          title="Calls over 1 s"
          aside={shown(calls.length, all.length + unlisted)}
          empty={calls.length === 0 && 'No call has been running for over 1 s.'}
        >
          <RunningCallsTable calls={calls} serverLabel={serverLabel} />
        </Section>
      )}
      <div className="mt-2 -mb-1 flex justify-end">
        <RangePicker frame={list} />
      </div>
      <Section
        title="Jobs that are over"
        aside={over.length > 1 && 'Lost and abandoned first, then the newest'}
      >
        {over.length === 0 && <EmptyState>No {kind} ended in this range.</EmptyState>}
        {over.length > 0 && <JobsTable jobs={over} over serverLabel={serverLabel} />}
        {list.more && limit < MAX_JOBS && (
          <ShowMore onClick={() => url.set({ limit: String(Math.min(MAX_JOBS, limit * 4)) }, 'replace')}>
            Show more jobs
          </ShowMore>
        )}
      </Section>
    </Shell>
  );
}
