import { answer } from '@/lib/api/http/answer';
import { chooseServers } from '@/lib/store/servers/find-server';
import { listCalls } from '@/lib/views/calls/list-calls';

export const GET = (request: Request): Promise<Response> =>
  answer(request, async ({ db, query, now }) => listCalls(db, await chooseServers(db, query), query, now));
