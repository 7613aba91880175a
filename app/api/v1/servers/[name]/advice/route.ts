import { adviseServer } from '@/lib/advice/advise-server';
import { serverRoute } from '@/lib/api/http/answer';

export const GET = serverRoute(async (server, { db, now }) => ({
  advice: await adviseServer(db, server, now),
}));
