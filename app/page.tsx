import type { ReactNode } from 'react';
import { FleetView } from '@/components/fleet/fleet-view';
import { FailurePage } from '@/components/problem';
import { listServers } from '@/lib/fleet/list-servers';
import { attempt } from '@/lib/http/answer';
import { type SearchParams, toUrlParams } from './search-params';

export default async function FleetPage({
  searchParams,
}: {
  searchParams: SearchParams;
}): Promise<ReactNode> {
  const result = await attempt(await toUrlParams(searchParams), ({ db, query, now }) =>
    listServers(db, query, now),
  );
  return 'data' in result ? <FleetView initial={result.data} /> : <FailurePage {...result} />;
}
