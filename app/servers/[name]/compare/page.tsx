import type { Metadata } from 'next';
import type { ReactNode } from 'react';
import { type SearchParams, toUrlParams } from '@/app/search-params';
import { FailurePage } from '@/components/problem';
import { CompareView } from '@/components/server/compare-view';
import { attempt } from '@/lib/api/attempt';
import { findServer } from '@/lib/store/servers/find-server';
import { compareVersions } from '@/lib/views/deploys/compare';

interface Props {
  params: Promise<{ name: string }>;
  searchParams: SearchParams;
}

export const metadata: Metadata = { title: 'Versions' };

export default async function ComparePage({ params, searchParams }: Props): Promise<ReactNode> {
  const name = decodeURIComponent((await params).name);
  const result = await attempt(await toUrlParams(searchParams), async ({ db, query, now }) =>
    compareVersions(db, await findServer(db, name, query.environment), query, now),
  );
  return 'data' in result ? <CompareView key={name} initial={result.data} /> : <FailurePage {...result} />;
}
