import { answer } from '@/lib/api/http/answer';
import { openApiDocument } from '@/lib/api/openapi';

export const GET = (request: Request): Promise<Response> => answer(request, async () => openApiDocument());
