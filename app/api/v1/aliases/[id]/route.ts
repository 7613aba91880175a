import { changeRoute } from '@/lib/api/http/change';
import { removeAlias } from '@/lib/store/servers/curate';

export const DELETE = changeRoute(({ db, id, now }) => removeAlias(db, id, now));
