import type { Metadata } from 'next';
import { definePage } from '@/app/define-page';
import { ClientsView } from '@/components/clients/clients-view';
import { listClients } from '@/lib/views/clients/list-clients';

export const metadata: Metadata = { title: 'Clients' };

export default definePage({
  load: ({ db, query, now }) => listClients(db, query, now),
  render: (data) => <ClientsView initial={data} />,
});
