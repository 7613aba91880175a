import { answer } from '@/lib/api/http/answer';
import { listRunning } from '@/lib/store/live/running';
import { chooseServers } from '@/lib/store/servers/find-server';

export function GET(request: Request): Promise<Response> {
  return answer(request, async ({ db, query, now }) => listRunning(db, await chooseServers(db, query), now));
}
