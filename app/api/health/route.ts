import { checkHealth } from '@/lib/db/health';
import { answer } from '@/lib/http/answer';

export function GET(request: Request): Promise<Response> {
  return answer(request, async ({ db }) => {
    await checkHealth(db);
    return { status: 'ok' };
  });
}
