import { createMcpHandler } from '@modelcontextprotocol/server';
import { buildServer } from '@/lib/api/mcp/server';

const handler = createMcpHandler(buildServer);

export const POST = (request: Request): Promise<Response> => handler.fetch(request);
