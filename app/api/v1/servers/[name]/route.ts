import { describeServer } from '@/lib/fleet/describe-server';
import { serverRoute } from '@/lib/http/answer';

export const GET = serverRoute((server, { db, query, now }) => describeServer(db, server, query.range, now));
