import { removeChannel, saveChannel } from '@/lib/alerts/settings/stored';
import { changeRoute } from '@/lib/api/http/change';

export const PUT = changeRoute(({ db, id, body, now }) => saveChannel(db, id, body, now));
export const DELETE = changeRoute(({ db, id }) => removeChannel(db, id));
