import type { Metadata } from 'next';
import type { ReactNode } from 'react';
import { FailurePage } from '@/components/problem';
import { TuningView } from '@/components/tuning/tuning-view';
import { adviseFleet } from '@/lib/advice/advise-fleet';
import { attempt } from '@/lib/api/attempt';
import { type SearchParams, toUrlParams } from '../search-params';

export const metadata: Metadata = { title: 'Tuning' };

export default async function TuningPage({
  searchParams,
}: {
  searchParams: SearchParams;
}): Promise<ReactNode> {
  const params = await toUrlParams(searchParams);
  const result = await attempt(params, ({ db, query: { server, environment }, now }) =>
    adviseFleet(db, { server, environment }, now),
  );
  return 'data' in result ? (
    <TuningView key={params.get('server')} initial={result.data} />
  ) : (
    <FailurePage {...result} />
  );
}
