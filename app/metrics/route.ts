import { attempt } from '@/lib/api/http/answer';
import { runtime } from '@/lib/api/runtime';
import { collectMetrics } from '@/lib/views/metrics/collect';
import { CONTENT_TYPE, exposition } from '@/lib/views/metrics/exposition';

export const dynamic = 'force-dynamic';

export async function GET(): Promise<Response> {
  const result = await attempt(new URLSearchParams(), () => collectMetrics(runtime()));
  const body = 'data' in result ? exposition(result.data) : `${result.failure.error}\n`;
  return new Response(body, {
    status: result.status,
    headers: { 'content-type': CONTENT_TYPE, 'cache-control': 'no-store' },
  });
}
