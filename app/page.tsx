import type { ReactNode } from 'react';
import { FleetView } from '@/components/fleet/fleet-view';
import { FailurePage } from '@/components/problem';
import { attempt } from '@/lib/api/attempt';
import { listServers } from '@/lib/views/fleet/list-servers';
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
