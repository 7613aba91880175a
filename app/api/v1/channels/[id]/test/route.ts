import { tryChannel } from '@/lib/alerts/deliver/try-channel';
import { changeRoute } from '@/lib/http/change';
import { runtime } from '@/lib/runtime';

export const POST = changeRoute(({ db, alerting, id }) => tryChannel(db, alerting, id, runtime().now));
