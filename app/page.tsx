import { definePage } from '@/app/define-page';
import { FleetView } from '@/components/fleet/fleet-view';
import { listServers } from '@/lib/views/fleet/list-servers';

export default definePage({
  load: ({ db, query, now }) => listServers(db, query, now),
  render: (data) => <FleetView initial={data} />,
});
