import type { Metadata } from 'next';
import { definePage } from '@/app/define-page';
import { ObjectivesView } from '@/components/objectives/objectives-view';
import { listObjectives } from '@/lib/views/objectives/list-objectives';

export const metadata: Metadata = { title: 'Objectives' };

export default definePage({
  load: ({ db, alerting, query, now }) => listObjectives(db, alerting, query, now),
  render: (data) => <ObjectivesView initial={data} />,
});
