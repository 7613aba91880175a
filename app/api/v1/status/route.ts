import { answer } from '@/lib/api/http/answer';
import { runtime } from '@/lib/api/runtime';
import { describeStatus } from '@/lib/views/status/describe-status';

export function GET(request: Request): Promise<Response> {
  return answer(request, ({ db, now }) => describeStatus(db, runtime().ingest, runtime().storage, now));
}
