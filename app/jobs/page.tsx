import type { Metadata } from 'next';
import type { ReactNode } from 'react';
import { JobsView } from '@/components/jobs/jobs-view';
import { FailurePage } from '@/components/problem';
import { attempt } from '@/lib/api/attempt';
import { listJobs } from '@/lib/store/jobs/list-jobs';
import { listRunning } from '@/lib/store/live/running';
import { chooseServers } from '@/lib/store/servers/find-server';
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
