import { definePage } from '@/app/define-page';
import { FleetView } from '@/components/fleet/fleet-view';
import { listMarks } from '@/lib/views/fleet/list-marks';
import { listServers } from '@/lib/views/fleet/list-servers';

export default definePage({
  load: ({ db, alerting, query, now }) =>
    Promise.all([listServers(db, query, now, alerting), listMarks(db, query, now)]),
  render: ([fleet, marks]) => <FleetView json={JSON.stringify({ fleet, marks })} />,
});
