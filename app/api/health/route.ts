import { ACCESS_HEADER } from '@/lib/access/scopes';
import { insistWritable } from '@/lib/db/health';
import { RequestError } from '@/lib/errors';
import { attempt } from '@/lib/http/answer';
import { runtime } from '@/lib/runtime';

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
