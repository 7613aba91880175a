import { describeTool } from '@/lib/fleet/describe-tool';
import { serverRoute } from '@/lib/http/answer';

export const GET = serverRoute<{ tool: string }>((server, { db, query, now }, { tool }) =>
  describeTool(db, server, tool, query.range, now),
);
