import { answer } from '@/lib/http/answer';
import { runtime } from '@/lib/runtime';
import { describeStatus } from '@/lib/status/describe-status';

export function GET(request: Request): Promise<Response> {
  return answer(request, ({ db, now }) => describeStatus(db, runtime().ingest, runtime().storage, now));
}
