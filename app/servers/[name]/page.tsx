import type { Metadata } from 'next';
import type { ReactNode } from 'react';
import { FailurePage } from '@/components/problem';
import { ServerView } from '@/components/server/server-view';
import { adviseServer } from '@/lib/advice/advise-server';
import { listAlerts } from '@/lib/alerts/list-alerts';
import { attempt } from '@/lib/api/attempt';
import { listRunning } from '@/lib/store/live/running';
import { findServer } from '@/lib/store/servers/find-server';
import { chartServer } from '@/lib/views/server/chart-server';
import { describeServer } from '@/lib/views/server/describe-server';
import { type SearchParams, toUrlParams } from '../../search-params';

interface Props {
  params: Promise<{ name: string }>;
  searchParams: SearchParams;
}

export async function generateMetadata({ params }: Props): Promise<Metadata> {
  return { title: (await params).name };
}

export default async function ServerPage(props: Props): Promise<ReactNode> {
  // Unlike its metadata, a page gets its segments still encoded.
  const name = decodeURIComponent((await props.params).name);
  const result = await attempt(
    await toUrlParams(props.searchParams),
    async ({ db, alerting, query, now }) => {
      const server = await findServer(db, name, query.environment);
      const [detail, charts, advice, running, alerts] = await Promise.all([
        describeServer(db, server, query.range, now),
        chartServer(db, server, { range: query.range, job: query.job }, now),
        adviseServer(db, server, now),
        listRunning(db, [server], now),
        listAlerts(
          db,
          alerting,
          { range: query.range, server: server.name, environment: server.environment },
          now,
        ),
      ]);
      return { detail, charts, advice, running, alerts };
    },
  );
  if (!('data' in result)) return <FailurePage {...result} />;
  const { detail } = result.data;
  return <ServerView key={`${detail.environment}\n${detail.name}`} initial={result.data} />;
}
