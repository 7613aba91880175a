import type { Metadata } from 'next';
import { definePage } from '@/app/define-page';
import { JobPageView } from '@/components/jobs/job-view';
import { findServer } from '@/lib/store/servers/find-server';
import { describeJob } from '@/lib/views/jobs/describe-job';

export const metadata: Metadata = { title: 'Job' };

export default definePage({
  segments: ['name', 'id'],
  load: async ({ db, params, query, now }) =>
    describeJob(db, await findServer(db, params.name, query.environment), params.id, now),
  render: (data, { params }) => <JobPageView key={params.id} initial={data} />,
});
