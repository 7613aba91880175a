import { createMcpHandler } from '@modelcontextprotocol/server';
import { isFromOtherSite } from '@/lib/http/change';
import { buildServer } from '@/lib/mcp/server';

const handler = createMcpHandler(buildServer);

export async function POST(request: Request): Promise<Response> {
  if (isFromOtherSite(request))
    return Response.json({ error: 'a page of another site may not ask' }, { status: 403 });
  return handler.fetch(request);
}
