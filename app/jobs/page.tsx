import type { Metadata } from 'next';
import { definePage } from '@/app/define-page';
import { JobsView } from '@/components/jobs/jobs-view';
import { pageRows } from '@/components/jobs/page-rows';
import { withStateAmong } from '@/lib/api/query';
import { listJobs } from '@/lib/store/jobs/list-jobs';
import { JOB_FILTERS } from '@/lib/store/jobs/sorts';
import { listRunning } from '@/lib/store/live/running';
import { chooseServers } from '@/lib/store/servers/find-server';

export const metadata: Metadata = { title: 'Jobs' };

export default definePage({
  load: async ({ db, query, now }) => {
    const servers = await chooseServers(db, query);
    const [list, running] = await Promise.all([
      listJobs(db, servers, { limit: pageRows(query.state), ...withStateAmong(query, JOB_FILTERS) }, now),
      listRunning(db, servers, now),
    ]);
    return { list, running };
  },
  render: (data) => <JobsView initial={data} />,
});
