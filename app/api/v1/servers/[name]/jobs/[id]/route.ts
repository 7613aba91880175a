import { serverRoute } from '@/lib/http/answer';
import { describeJob } from '@/lib/jobs/describe-job';

export const GET = serverRoute<{ id: string }>((server, { db, now }, { id }) =>
  describeJob(db, server, id, now),
);
