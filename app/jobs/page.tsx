import type { Metadata } from 'next';
import { definePage } from '@/app/define-page';
import { JobsView } from '@/components/jobs/jobs-view';
import { withStateAmong } from '@/lib/api/query';
import { listJobs } from '@/lib/store/jobs/list-jobs';
import { JOB_VIEW_STATES } from '@/lib/store/jobs/view';
import { listRunning } from '@/lib/store/live/running';
import { chooseServers } from '@/lib/store/servers/find-server';

export const metadata: Metadata = { title: 'Jobs' };

const FIRST_ROWS = 25;

export default definePage({
  load: async ({ db, query, now }) => {
    const servers = await chooseServers(db, query);
    const [list, running] = await Promise.all([
      listJobs(db, servers, { limit: FIRST_ROWS, ...withStateAmong(query, JOB_VIEW_STATES) }, now),
      listRunning(db, servers, now),
    ]);
    return { list, running };
  },
  render: (data) => <JobsView initial={data} />,
});
