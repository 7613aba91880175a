import { readRuleSettings, saveRule } from '@/lib/alerts/settings/stored';
import { answer } from '@/lib/api/http/answer';
import { changeRoute } from '@/lib/api/http/change';

export function GET(request: Request): Promise<Response> {
  return answer(request, async ({ db, alerting }) => ({ rules: await readRuleSettings(db, alerting) }));
}

export const POST = changeRoute(({ db, body, now }) => saveRule(db, undefined, body, now));
