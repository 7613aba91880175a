import { addSilence, listSilences } from '@/lib/alerts/settings/silences';
import { answer } from '@/lib/api/http/answer';
import { changeRoute } from '@/lib/api/http/change';

export function GET(request: Request): Promise<Response> {
  return answer(request, async ({ db, now }) => ({ silences: await listSilences(db, now) }));
}

export const POST = changeRoute(({ db, body, now }) => addSilence(db, body, now));
