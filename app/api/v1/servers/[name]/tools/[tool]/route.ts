import { serverRoute } from '@/lib/api/http/answer';
import { describeTool } from '@/lib/views/server/describe-tool';

export const GET = serverRoute<{ tool: string }>((server, { db, query, now }, { tool }) =>
  describeTool(db, server, tool, query.range, now),
);
