import type { Metadata } from 'next';
import { definePage } from '@/app/define-page';
import { CompareView } from '@/components/server/compare-view';
import { findServer } from '@/lib/store/servers/find-server';
import { compareVersions } from '@/lib/views/deploys/compare';

export const metadata: Metadata = { title: 'Versions' };

export default definePage({
  segments: ['name'],
  load: async ({ db, params, query, now }) =>
    compareVersions(db, await findServer(db, params.name, query.environment), query, now),
  render: (data, { params }) => <CompareView key={params.name} initial={data} />,
});
