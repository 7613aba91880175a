import type { Metadata } from 'next';
import type { ReactNode } from 'react';
import { JobsView } from '@/components/jobs/jobs-view';
import { FailurePage } from '@/components/problem';
import { chooseServers } from '@/lib/fleet/find-server';
import { attempt } from '@/lib/http/answer';
import { listJobs } from '@/lib/jobs/list-jobs';
import { listRunning } from '@/lib/live/running';
import { type SearchParams, toUrlParams } from '../search-params';

export const metadata: Metadata = { title: 'Jobs' };

const FIRST_ROWS = 25;

export default async function JobsPage({ searchParams }: { searchParams: SearchParams }): Promise<ReactNode> {
  const result = await attempt(await toUrlParams(searchParams), async ({ db, query, now }) => {
    const servers = await chooseServers(db, query);
    const [list, running] = await Promise.all([
      listJobs(db, servers, { limit: FIRST_ROWS, ...query }, now),
      listRunning(db, servers, now),
    ]);
    return { list, running };
  });
  return 'data' in result ? <JobsView initial={result.data} /> : <FailurePage {...result} />;
}
