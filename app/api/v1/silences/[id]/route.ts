import { endSilence } from '@/lib/alerts/settings/silences';
import { changeRoute } from '@/lib/http/change';

export const DELETE = changeRoute(({ db, id }) => endSilence(db, id));
