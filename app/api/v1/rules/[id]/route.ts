import { removeRule, saveRule } from '@/lib/alerts/settings/stored';
import { changeRoute } from '@/lib/api/http/change';

export const PUT = changeRoute(({ db, id, body, now }) => saveRule(db, id, body, now));
export const DELETE = changeRoute(({ db, id }) => removeRule(db, id));
