import { serverRoute } from '@/lib/api/http/answer';
import { describeJob } from '@/lib/views/jobs/describe-job';

export const GET = serverRoute<{ id: string }>((server, { db, now }, { id }) =>
  describeJob(db, server, id, now),
);
