import { attempt } from '@/lib/http/answer';
import { collectMetrics } from '@/lib/metrics/collect';
import { CONTENT_TYPE, exposition } from '@/lib/metrics/exposition';
import { runtime } from '@/lib/runtime';

export const dynamic = 'force-dynamic';

export async function GET(): Promise<Response> {
  const result = await attempt(new URLSearchParams(), () => collectMetrics(runtime()));
  const body = 'data' in result ? exposition(result.data) : `${result.failure.error}\n`;
  return new Response(body, {
    status: result.status,
    headers: { 'content-type': CONTENT_TYPE, 'cache-control': 'no-store' },
  });
}
