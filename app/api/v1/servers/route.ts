import { answer } from '@/lib/api/http/answer';
import { listServers } from '@/lib/views/fleet/list-servers';

export function GET(request: Request): Promise<Response> {
  return answer(request, ({ db, query, now }) => listServers(db, query, now));
}
