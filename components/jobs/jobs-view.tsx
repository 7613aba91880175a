'use client';

import type { ReactNode } from 'react';
import { formatCount, plural } from '@/lib/model/format';
import type { JobList } from '@/lib/store/jobs/list-jobs';
import { isUnderWay, JOB_FILTERS, type JobFilter, partOf } from '@/lib/store/jobs/sorts';
import type { Running } from '@/lib/store/live/running';
import { useLive } from '../api';
import { Button, FilterBox, matchesFilter, ShowMore } from '../controls';
import { EnvironmentPicker } from '../environments';
import { Pager } from '../pager';
import { RangePicker } from '../range-picker';
import { EmptyState, Panel, Section } from '../section';
import { Shell } from '../shell';
import { RANGE_PARAMS, useFilterText, useUrl } from '../use-url';
import { pageRows } from './page-rows';
import { countInWords, FILTER_STYLES, StateCounts } from './state-counts';
import { JobsTable, RunningCallsTable } from './work-table';

const MAX_CALLS = 100;

const HOW_TO_START =
  ' Jobs come from native tasks, from the shim’s registerJob, or from its jobs option for tools written by hand.';

/** Each of these parts of the list has the filter of the same name. */
const OVER = ['lost', 'failed', 'abandoned', 'cancelled', 'ready'] as const;

const shown = (count: number, of: number): string =>
  count < of ? `${formatCount(count)} of ${formatCount(of)} shown` : '';

const nounOf = (state: JobFilter): string => `${FILTER_STYLES[state].label.toLowerCase()} job`;

/** Gives "3 failed jobs", or "at least 10,000 ready jobs". */
const jobsInWords = (list: JobList, state: JobFilter): string =>
  `${list.countsCut.includes(state) ? 'at least ' : ''}${plural(list.counts[state], nounOf(state))}`;

function JobsThatAreOver({
  list,
  onChoose,
}: {
  list: JobList;
  onChoose: (state: JobFilter) => void;
}): ReactNode {
  return OVER.map((part) => {
    const jobs = list.jobs.filter((job) => partOf(job) === part);
    if (jobs.length === 0) return null;
    return (
      <Section key={part} title={`${FILTER_STYLES[part].label} jobs`}>
        <JobsTable jobs={jobs} over />
        {jobs.length >= list.limit && list.counts[part] > jobs.length && (
          <ShowMore onClick={() => onChoose(part)}>
            These are the newest. See all {FILTER_STYLES[part].label.toLowerCase()} jobs (
            {countInWords(list, part)})
          </ShowMore>
        )}
      </Section>
    );
  });
}

function JobsInOneState({ list: { jobs, next }, none }: { list: JobList; none: string }): ReactNode {
  return (
    <Panel aria-label="Jobs">
      {jobs.length === 0 ? (
        <EmptyState>{none}</EmptyState>
      ) : (
        <JobsTable jobs={jobs} over={!jobs.some(isUnderWay)} />
      )}
      <Pager next={next} />
    </Panel>
  );
}

interface Props {
  initial: { list: JobList; running: Running };
}

export function JobsView({ initial }: Props): ReactNode {
  const url = useUrl();
  const [search, setSearch] = useFilterText();
  const where = ['server', 'environment'];
  const typed = url
    .get('state')
    ?.trim()
    .toLowerCase()
    .replace(/[\s-]+/g, '_');
  const state = JOB_FILTERS.find((filter) => filter === typed);
  const limit = url.get('limit') ?? String(pageRows(state));
  const feeds = {
    list: useLive(
      `/api/v1/jobs${url.query([...RANGE_PARAMS, ...where, 'q', 'cursor'], { state, limit })}`,
      initial.list,
    ),
    running: useLive(`/api/v1/running${url.query(where)}`, initial.running),
  };
  const list = feeds.list.data;
  const open = list.jobs.filter(isUnderWay);
  // Calls of wait tools are left out, since their jobs are listed already.
  const { calls: running, overruns, unlisted } = feeds.running.data;
  const all = [...running.filter((call) => !call.wait), ...overruns].filter(({ tool, server, client }) =>
    search.split(' ').every((word) => matchesFilter([tool, server, client].join(' '), word)),
  );
  const calls = all.toSorted((a, b) => Number(b.stuck) - Number(a.stuck)).slice(0, MAX_CALLS);
  const troubled = list.counts.stalled + list.counts.runs_on + all.filter((call) => call.stuck).length;

  const choose = (chosen?: JobFilter): void => {
    url.set({ state: chosen, cursor: undefined, limit: undefined });
    scrollTo(0, 0);
  };
  const find = (text: string): void => {
    url.set({ cursor: undefined }, 'replace');
    setSearch(text);
  };
  const isSearch = search.trim() !== '';
  const hint = isSearch ? ' Clear the search, or try a longer range.' : '';

  return (
    <Shell feeds={feeds.list.refused ? undefined : Object.values(feeds)} section="jobs">
      <div className="flex flex-wrap items-center gap-2">
        <h1 className="mr-auto text-lg font-semibold first-letter:uppercase max-lg:w-full">
          {state
            ? jobsInWords(list, state)
            : `${plural(list.open, 'job')} and ${plural(all.length + unlisted, 'call')} under way`}
          {!state && troubled > 0 && <span className="text-bad">, {formatCount(troubled)} in trouble</span>}
        </h1>
        {url.get('server') && (
          <Button
            title="Show every server"
            onClick={() => url.set({ server: undefined, cursor: undefined })}
            className="control max-w-full truncate border-link"
          >
            {url.get('server')} <span className="pl-1 text-soft">✕</span>
          </Button>
        )}
        <FilterBox label="Filter jobs" value={search} onChange={find} className="max-lg:grow" />
        <EnvironmentPicker />
        <RangePicker frame={list} />
      </div>
      <StateCounts list={list} chosen={state} onChoose={choose} />
      <div aria-busy={feeds.list.loading} className="flex flex-col gap-4 dim-while-busy">
        {feeds.list.refused ? (
          <Panel empty={`Change the filter: ${feeds.list.failure}.`} />
        ) : state ? (
          <JobsInOneState list={list} none={`No ${nounOf(state)} in this range.${hint}`} />
        ) : (
          <>
            <Section
              title="Jobs under way"
              aside={shown(open.length, list.open)}
              empty={
                open.length === 0 &&
                (isSearch
                  ? 'No job under way matches.'
                  : `No job is under way.${list.jobs.length === 0 ? HOW_TO_START : ''}`)
              }
            >
              <JobsTable jobs={open} over={false} />
              {open.length < list.open && (
                <ShowMore onClick={() => choose('pending')}>
                  These are the worst and the oldest. See all pending jobs ({countInWords(list, 'pending')})
                </ShowMore>
              )}
            </Section>
            {calls.length > 0 ? (
              <Section title="Calls over 1 s" aside={shown(calls.length, all.length + unlisted)}>
                <RunningCallsTable calls={calls} />
              </Section>
            ) : (
              !isSearch && <p className="text-soft">No call has been running for over 1 s.</p>
            )}
            <JobsThatAreOver list={list} onChoose={choose} />
            {open.length === list.jobs.length && (
              <p className="text-soft">No job ended in this range.{hint}</p>
            )}
          </>
        )}
      </div>
    </Shell>
  );
}
