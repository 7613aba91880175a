import { answer } from '@/lib/api/http/answer';
import { listJobs } from '@/lib/store/jobs/list-jobs';
import { chooseServers } from '@/lib/store/servers/find-server';

export function GET(request: Request): Promise<Response> {
  return answer(request, async ({ db, query, now }) =>
    listJobs(db, await chooseServers(db, query), query, now),
  );
}
