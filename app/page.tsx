import { definePage } from '@/app/define-page';
import { FleetView } from '@/components/fleet/fleet-view';
import { listServers } from '@/lib/views/fleet/list-servers';

export default definePage({
  load: ({ db, alerting, query, now }) => listServers(db, query, now, alerting),
  render: (data) => <FleetView initial={data} />,
});
