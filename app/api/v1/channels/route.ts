import { viewOfChannel } from '@/lib/alerts/settings/channel';
import { readChannels, saveChannel } from '@/lib/alerts/settings/stored';
import { answer } from '@/lib/api/http/answer';
import { changeRoute } from '@/lib/api/http/change';

export function GET(request: Request): Promise<Response> {
  return answer(request, async ({ db, alerting }) => ({
    channels: (await readChannels(db, alerting)).map(viewOfChannel),
  }));
}

export const POST = changeRoute(({ db, body, now }) => saveChannel(db, undefined, body, now));
