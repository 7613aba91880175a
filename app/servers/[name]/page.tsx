import type { Metadata } from 'next';
import type { ReactNode } from 'react';
import { FailurePage } from '@/components/problem';
import { ServerView } from '@/components/server/server-view';
import { adviseServer } from '@/lib/advice/advise-server';
import { chartServer } from '@/lib/fleet/chart-server';
import { describeServer } from '@/lib/fleet/describe-server';
import { findServer } from '@/lib/fleet/find-server';
import { attempt } from '@/lib/http/answer';
import { listRunning } from '@/lib/live/running';
import { type SearchParams, toUrlParams } from '../../search-params';

interface Props {
  params: Promise<{ name: string }>;
  searchParams: SearchParams;
}

// Unlike a route handler, a page gets its segments still encoded.
const nameOf = async ({ params }: Props): Promise<string> => decodeURIComponent((await params).name);

export async function generateMetadata(props: Props): Promise<Metadata> {
  return { title: await nameOf(props) };
}

export default async function ServerPage(props: Props): Promise<ReactNode> {
  const name = await nameOf(props);
  const result = await attempt(await toUrlParams(props.searchParams), async ({ db, query, now }) => {
    const server = await findServer(db, name, query.environment);
    const [detail, charts, advice, running] = await Promise.all([
      describeServer(db, server, query.range, now),
      chartServer(db, server, query, now),
      adviseServer(db, server, now),
      listRunning(db, [server], now),
    ]);
    return { detail, charts, advice, running };
  });
  if (!('data' in result)) return <FailurePage {...result} />;
  const { detail } = result.data;
  return <ServerView key={`${detail.environment}\n${detail.name}`} initial={result.data} />;
}
