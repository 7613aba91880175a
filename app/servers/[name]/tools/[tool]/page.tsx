import type { Metadata } from 'next';
import type { ReactNode } from 'react';
import { type SearchParams, toUrlParams } from '@/app/search-params';
import { FailurePage } from '@/components/problem';
import { ToolView } from '@/components/server/tool-view';
import { adviseServer } from '@/lib/advice/advise-server';
import { listAlerts } from '@/lib/alerts/list-alerts';
import { attempt } from '@/lib/api/attempt';
import { BAD_OUTCOMES } from '@/lib/model/stats';
import { listRunning } from '@/lib/store/live/running';
import { findServer } from '@/lib/store/servers/find-server';
import { listCalls } from '@/lib/views/calls/list-calls';
import { chartServer } from '@/lib/views/server/chart-server';
import { describeTool } from '@/lib/views/server/describe-tool';

interface Props {
  params: Promise<{ name: string; tool: string }>;
  searchParams: SearchParams;
}

export async function generateMetadata({ params }: Props): Promise<Metadata> {
  const { name, tool } = await params;
  return { title: `${tool} · ${name}` };
}

export default async function ToolPage({ params, searchParams }: Props): Promise<ReactNode> {
  const given = await params;
  const result = await attempt(await toUrlParams(searchParams), async ({ db, alerting, query, now }) => {
    const { range, isFixed } = query;
    const server = await findServer(db, decodeURIComponent(given.name), query.environment);
    const detail = await describeTool(db, server, decodeURIComponent(given.tool), range, now);
    const tool = detail.name;
    const [charts, advice, running, alerts, bad] = await Promise.all([
      chartServer(db, server, { range, tool }, now),
      adviseServer(db, server, now),
      listRunning(db, [server], now),
      listAlerts(db, alerting, { range, server: server.name, environment: server.environment }, now),
      listCalls(db, [server], { range, isFixed, tool, outcome: BAD_OUTCOMES, limit: 5 }, now),
    ]);
    return {
      detail,
      charts,
      running,
      alerts,
      bad,
      advice: advice.find((one) => one.kind === 'tool' && one.name === tool),
    };
  });
  if (!('data' in result)) return <FailurePage {...result} />;
  const { environment, server, name } = result.data.detail;
  return <ToolView key={[environment, server, name].join('\n')} initial={result.data} />;
}
