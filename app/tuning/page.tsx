import type { Metadata } from 'next';
import { definePage } from '@/app/define-page';
import { TuningView } from '@/components/tuning/tuning-view';
import { adviseFleet } from '@/lib/advice/advise-fleet';

export const metadata: Metadata = { title: 'Tuning' };

export default definePage({
  load: ({ db, query: { server, environment }, now }) => adviseFleet(db, { server, environment }, now),
  render: (data, { query }) => <TuningView key={query.server} initial={data} />,
});
