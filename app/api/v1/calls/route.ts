import { listCalls } from '@/lib/calls/list-calls';
import { chooseServers } from '@/lib/fleet/find-server';
import { answer } from '@/lib/http/answer';

export const GET = (request: Request): Promise<Response> =>
  answer(request, async ({ db, query, now }) => listCalls(db, await chooseServers(db, query), query, now));
