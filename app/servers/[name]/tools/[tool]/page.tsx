import type { Metadata } from 'next';
import type { ReactNode } from 'react';
import { type SearchParams, toUrlParams } from '@/app/search-params';
import { FailurePage } from '@/components/problem';
import { ToolView } from '@/components/server/tool-view';
import { adviseServer } from '@/lib/advice/advise-server';
import { listAlerts } from '@/lib/alerts/list-alerts';
import { listCalls } from '@/lib/calls/list-calls';
import { BAD_OUTCOMES } from '@/lib/calls/stats';
import { chartServer } from '@/lib/fleet/chart-server';
import { describeTool } from '@/lib/fleet/describe-tool';
import { findServer } from '@/lib/fleet/find-server';
import { attempt } from '@/lib/http/answer';
import { listRunning } from '@/lib/live/running';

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
