import { listServers } from '@/lib/fleet/list-servers';
import { answer } from '@/lib/http/answer';

export function GET(request: Request): Promise<Response> {
  return answer(request, ({ db, query, now }) => listServers(db, query, now));
}
