import { findServer, readServers } from '@/lib/fleet/find-server';
import { answer } from '@/lib/http/answer';
import { listRunning } from '@/lib/live/running';

export function GET(request: Request): Promise<Response> {
  return answer(request, async ({ db, query: { server, environment }, now }) => {
    const servers = server ? [await findServer(db, server, environment)] : await readServers(db, environment);
    return listRunning(db, servers, now);
  });
}
