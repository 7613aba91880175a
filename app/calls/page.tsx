import type { Metadata } from 'next';
import { definePage } from '@/app/define-page';
import { CallsView } from '@/components/calls/calls-view';
import { chooseServers } from '@/lib/store/servers/find-server';
import { listCalls } from '@/lib/views/calls/list-calls';

export const metadata: Metadata = { title: 'Calls' };

export default definePage({
  load: async ({ db, query, now }) => listCalls(db, await chooseServers(db, query), query, now),
  render: (data) => <CallsView initial={data} />,
});
