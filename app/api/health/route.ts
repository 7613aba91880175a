import { attempt } from '@/lib/api/http/answer';
import { runtime } from '@/lib/api/runtime';
import { RequestError } from '@/lib/model/errors';
import { ACCESS_HEADER } from '@/lib/model/scopes';
import { insistWritable } from '@/lib/store/db/health';

export async function GET(request: Request): Promise<Response> {
  const result = await attempt(new URLSearchParams(), async ({ db }) => {
    await insistWritable(db);
    const { trouble } = runtime().ingest;
    if (trouble) throw new RequestError(503, `spans cannot be stored: ${trouble}`);
  });
  const headers = { 'cache-control': 'no-store' };
  if ('data' in result) return Response.json({ status: 'ok' }, { headers });
  // The cause can name hosts.
  const isStranger = ['none', 'ingest'].includes(request.headers.get(ACCESS_HEADER) ?? '');
  const body = isStranger ? { error: 'Tailwatch cannot ingest' } : result.failure;
  return Response.json(body, { status: 503, headers: { ...headers, 'retry-after': '1' } });
}
