import { chartServer } from '@/lib/fleet/chart-server';
import { serverRoute } from '@/lib/http/answer';

export const GET = serverRoute((server, { db, query, now }) => chartServer(db, server, query, now));
