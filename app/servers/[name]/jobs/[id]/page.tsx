import type { Metadata } from 'next';
import type { ReactNode } from 'react';
import { type SearchParams, toUrlParams } from '@/app/search-params';
import { JobPageView } from '@/components/jobs/job-view';
import { FailurePage } from '@/components/problem';
import { attempt } from '@/lib/api/attempt';
import { findServer } from '@/lib/store/servers/find-server';
import { describeJob } from '@/lib/views/jobs/describe-job';

interface Props {
  params: Promise<{ name: string; id: string }>;
  searchParams: SearchParams;
}

export const metadata: Metadata = { title: 'Job' };

export default async function JobPage({ params, searchParams }: Props): Promise<ReactNode> {
  const { name, id } = await params;
  const result = await attempt(await toUrlParams(searchParams), async ({ db, query, now }) =>
    describeJob(
      db,
      await findServer(db, decodeURIComponent(name), query.environment),
      decodeURIComponent(id),
      now,
    ),
  );
  return 'data' in result ? <JobPageView key={id} initial={result.data} /> : <FailurePage {...result} />;
}
