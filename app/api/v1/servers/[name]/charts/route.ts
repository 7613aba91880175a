import { serverRoute } from '@/lib/api/http/answer';
import { chartServer } from '@/lib/views/server/chart-server';

export const GET = serverRoute((server, { db, query, now }) => chartServer(db, server, query, now));
