import { removeAlias } from '@/lib/fleet/curate';
import { changeRoute } from '@/lib/http/change';

export const DELETE = changeRoute(({ db, id, now }) => removeAlias(db, id, now));
