import type { Metadata } from 'next';
import { definePage } from '@/app/define-page';
import { IncidentView } from '@/components/incident/incident-view';
import { findAlert } from '@/lib/alerts/state/store-alerts';
import { describeIncident } from '@/lib/views/incident/describe-incident';
import { listServerOverrides } from '@/lib/views/overrides/list-overrides';

export const metadata: Metadata = { title: 'Incident' };

export default definePage({
  segments: ['id'],
  ignoresQuery: true,
  load: async ({ db, params, alerting, now }) => {
    const incident = await describeIncident(db, alerting, params.id, now);
    const { id, since, state } = incident.alert;
    // An incident that is over has its overrides in its timeline.
    const overrides =
      state === 'firing'
        ? await listServerOverrides(
            db,
            { id: (await findAlert(db, id)).serverId },
            { from: Date.parse(since), to: now },
            now,
          )
        : undefined;
    return { incident, overrides };
  },
  render: ({ incident, overrides }, { params }) => (
    <IncidentView key={params.id} initial={incident} overrides={overrides} />
  ),
});
