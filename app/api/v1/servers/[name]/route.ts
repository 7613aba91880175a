import { serverRoute } from '@/lib/api/http/answer';
import { describeServer } from '@/lib/views/server/describe-server';

export const GET = serverRoute((server, { db, query, now }) => describeServer(db, server, query.range, now));
