import type { Metadata } from 'next';
import type { ReactNode } from 'react';
import { type SearchParams, toUrlParams } from '@/app/search-params';
import { CallsView } from '@/components/calls/calls-view';
import { FailurePage } from '@/components/problem';
import { attempt } from '@/lib/api/attempt';
import { chooseServers } from '@/lib/store/servers/find-server';
import { listCalls } from '@/lib/views/calls/list-calls';

export const metadata: Metadata = { title: 'Calls' };

export default async function CallsPage({
  searchParams,
}: {
  searchParams: SearchParams;
}): Promise<ReactNode> {
  const result = await attempt(await toUrlParams(searchParams), async ({ db, query, now }) =>
    listCalls(db, await chooseServers(db, query), query, now),
  );
  return 'data' in result ? <CallsView initial={result.data} /> : <FailurePage {...result} />;
}
