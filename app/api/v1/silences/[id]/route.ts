import { endSilence } from '@/lib/alerts/settings/silences';
import { changeRoute } from '@/lib/api/http/change';

export const DELETE = changeRoute(({ db, id, now }) => endSilence(db, id, now));
