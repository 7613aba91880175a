import { chooseServers } from '@/lib/fleet/find-server';
import { answer } from '@/lib/http/answer';
import { listJobs } from '@/lib/jobs/list-jobs';

export function GET(request: Request): Promise<Response> {
  return answer(request, async ({ db, query, now }) =>
    listJobs(db, await chooseServers(db, query), query, now),
  );
}
