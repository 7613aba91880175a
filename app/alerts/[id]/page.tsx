import type { Metadata } from 'next';
import { definePage } from '@/app/define-page';
import { IncidentView } from '@/components/incident/incident-view';
import { describeIncident } from '@/lib/views/incident/describe-incident';

export const metadata: Metadata = { title: 'Incident' };

export default definePage({
  segments: ['id'],
  ignoresQuery: true,
  load: ({ db, params, alerting, now }) => describeIncident(db, alerting, params.id, now),
  render: (data, { params }) => <IncidentView key={params.id} initial={data} />,
});
