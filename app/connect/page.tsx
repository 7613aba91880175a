import type { Metadata } from 'next';
import { definePage } from '@/app/define-page';
import { ConnectView } from '@/components/connect/connect-view';
import { listServers } from '@/lib/views/fleet/list-servers';

export const metadata: Metadata = { title: 'Connect' };

export default definePage({
  ignoresQuery: true,
  load: ({ db, alerting, query, now }) => listServers(db, query, now, alerting),
  render: (data) => <ConnectView initial={data} />,
});
