import { openApiDocument } from '@/lib/api/openapi';
import { answer } from '@/lib/http/answer';

export const GET = (request: Request): Promise<Response> => answer(request, async () => openApiDocument());
