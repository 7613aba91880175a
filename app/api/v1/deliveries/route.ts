import { listDeliveries } from '@/lib/alerts/deliver/outbox';
import { answer } from '@/lib/api/http/answer';

export function GET(request: Request): Promise<Response> {
  return answer(request, async ({ db, query }) => ({ deliveries: await listDeliveries(db, query.limit) }));
}
