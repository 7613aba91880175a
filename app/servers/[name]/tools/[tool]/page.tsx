import type { Metadata } from 'next';
import { definePage, type PageProps } from '@/app/define-page';
import { ToolView } from '@/components/server/tool-view';
import { adviseServer } from '@/lib/advice/advise-server';
import { listAlerts } from '@/lib/alerts/list-alerts';
import { pick } from '@/lib/model/collections';
import { BAD_OUTCOMES } from '@/lib/model/stats';
import { listRunning } from '@/lib/store/live/running';
import { findServer } from '@/lib/store/servers/find-server';
import { listCalls } from '@/lib/views/calls/list-calls';
import { listServerOverrides } from '@/lib/views/overrides/list-overrides';
import { chartServer } from '@/lib/views/server/chart-server';
import { describeTool } from '@/lib/views/server/describe-tool';
import { groupErrors } from '@/lib/views/server/group-errors';
import { NARROWING } from '@/lib/views/server/read-tallies';

export async function generateMetadata({ params }: PageProps<'name' | 'tool'>): Promise<Metadata> {
  const { name, tool } = await params;
  return { title: `${tool} · ${name}` };
}

export default definePage({
  segments: ['name', 'tool'],
  load: async ({ db, params, alerting, query, now }) => {
    const { range, isFixed } = query;
    const server = await findServer(db, params.name, query.environment);
    const only = pick(query, ...NARROWING);
    const detail = await describeTool(db, server, params.tool, range, now, only);
    const tool = detail.name;
    const [charts, advice, running, alerts, bad, errors] = await Promise.all([
      chartServer(db, server, { ...only, range, tool }, now),
      adviseServer(db, server, now),
      listRunning(db, [server], now),
      listAlerts(db, alerting, { range, server: server.name, environment: server.environment }, now),
      listCalls(db, [server], { ...only, range, isFixed, tool, outcome: BAD_OUTCOMES, limit: 5 }, now),
      groupErrors(db, server.id, { ...only, range, tool }, now),
    ]);
    return {
      detail,
      charts,
      running,
      alerts,
      bad,
      errors,
      overrides: await listServerOverrides(db, server, range, now),
      advice: advice.find((one) => one.kind === 'tool' && one.name === tool),
    };
  },
  render: (data) => (
    <ToolView
      key={[data.detail.environment, data.detail.server, data.detail.name].join('\n')}
      initial={data}
    />
  ),
});
