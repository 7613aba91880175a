import type { Metadata } from 'next';
import { definePage, type PageProps } from '@/app/define-page';
import { ServerView } from '@/components/server/server-view';
import { adviseServer } from '@/lib/advice/advise-server';
import { listAlerts } from '@/lib/alerts/list-alerts';
import { listRunning } from '@/lib/store/live/running';
import { findServer } from '@/lib/store/servers/find-server';
import { listObjectives } from '@/lib/views/objectives/list-objectives';
import { chartServer } from '@/lib/views/server/chart-server';
import { describeProbe } from '@/lib/views/server/describe-probe';
import { describeServer } from '@/lib/views/server/describe-server';

export async function generateMetadata({ params }: PageProps<'name'>): Promise<Metadata> {
  return { title: (await params).name };
}

export default definePage({
  segments: ['name'],
  load: async ({ db, params, alerting, query, now }) => {
    const server = await findServer(db, params.name, query.environment);
    const [detail, charts, probes, advice, running, alerts] = await Promise.all([
      describeServer(db, server, query.range, now, alerting),
      chartServer(db, server, { range: query.range, job: query.job }, now),
      describeProbe(db, alerting, server, query.range, now),
      adviseServer(db, server, now),
      listRunning(db, [server], now),
      listAlerts(
        db,
        alerting,
        { range: query.range, server: server.name, environment: server.environment },
        now,
      ),
    ]);
    const objectives = await listObjectives(
      db,
      alerting,
      { server: server.name, environment: server.environment },
      now,
    );
    return { objectives, detail, charts, probes, advice, running, alerts };
  },
  render: (data) => <ServerView key={`${data.detail.environment}\n${data.detail.name}`} initial={data} />,
});
