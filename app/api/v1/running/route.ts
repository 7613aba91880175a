import { chooseServers } from '@/lib/fleet/find-server';
import { answer } from '@/lib/http/answer';
import { listRunning } from '@/lib/live/running';

export function GET(request: Request): Promise<Response> {
  return answer(request, async ({ db, query, now }) => listRunning(db, await chooseServers(db, query), now));
}
