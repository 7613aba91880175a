import { resolveByHand } from '@/lib/alerts/store-alerts';
import { changeRoute } from '@/lib/api/http/change';

export const POST = changeRoute(({ db, id, now }) => resolveByHand(db, id, now));
