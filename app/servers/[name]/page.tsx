import type { Metadata } from 'next';
import { definePage, type PageProps } from '@/app/define-page';
import { ServerView } from '@/components/server/server-view';
import { adviseServer } from '@/lib/advice/advise-server';
import { listAlerts } from '@/lib/alerts/list-alerts';
import { pick } from '@/lib/model/collections';
import { listRunning } from '@/lib/store/live/running';
import { findServer } from '@/lib/store/servers/find-server';
import { listClients } from '@/lib/views/clients/list-clients';
import { listObjectives } from '@/lib/views/objectives/list-objectives';
import { listServerOverrides } from '@/lib/views/overrides/list-overrides';
import { chartServer } from '@/lib/views/server/chart-server';
import { describeProbe } from '@/lib/views/server/describe-probe';
import { describeServer } from '@/lib/views/server/describe-server';
import { groupErrors } from '@/lib/views/server/group-errors';
import { NARROWING } from '@/lib/views/server/read-tallies';

export async function generateMetadata({ params }: PageProps<'name'>): Promise<Metadata> {
  return { title: (await params).name };
}

export default definePage({
  segments: ['name'],
  load: async ({ db, params, alerting, query, now }) => {
    const server = await findServer(db, params.name, query.environment);
    const ofServer = { range: query.range, server: server.name, environment: server.environment };
    const only = { range: query.range, ...pick(query, ...NARROWING) };
    const [detail, charts, probes, advice, running, alerts, objectives, errors, clients] = await Promise.all([
      describeServer(db, server, query.range, now, alerting, only),
      chartServer(db, server, { ...only, job: query.job }, now),
      describeProbe(db, alerting, server, query.range, now),
      adviseServer(db, server, now),
      listRunning(db, [server], now),
      listAlerts(db, alerting, ofServer, now),
      listObjectives(db, alerting, pick(ofServer, 'server', 'environment'), now),
      groupErrors(db, server.id, only, now),
      listClients(db, ofServer, now),
    ]);
    const overrides = await listServerOverrides(db, server, query.range, now);
    return { overrides, objectives, detail, charts, probes, advice, running, alerts, errors, clients };
  },
  render: (data) => <ServerView key={`${data.detail.environment}\n${data.detail.name}`} initial={data} />,
});
