import { listAlerts } from '@/lib/alerts/list-alerts';
import { answer } from '@/lib/api/http/answer';

export function GET(request: Request): Promise<Response> {
  return answer(request, ({ db, alerting, query, now }) => listAlerts(db, alerting, query, now));
}
