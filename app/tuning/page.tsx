import type { Metadata } from 'next';
import { definePage } from '@/app/define-page';
import { PAGE_ROWS } from '@/components/tuning/page-rows';
import { TuningView } from '@/components/tuning/tuning-view';
import { adviseFleet } from '@/lib/advice/advise-fleet';

export const metadata: Metadata = { title: 'Tuning' };

export default definePage({
  load: ({ db, query: { server, environment, q }, now }) =>
    adviseFleet(db, { server, environment, ...(!server && { q, limit: PAGE_ROWS }) }, now),
  render: (data, { query }) => <TuningView key={query.server} initial={data} />,
});
