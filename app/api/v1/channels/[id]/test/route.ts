import { tryChannel } from '@/lib/alerts/deliver/try-channel';
import { changeRoute } from '@/lib/api/http/change';
import { runtime } from '@/lib/api/runtime';

export const POST = changeRoute(({ db, alerting, id }) => tryChannel(db, alerting, id, runtime().now));
