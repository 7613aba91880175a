import { acknowledge } from '@/lib/alerts/store-alerts';
import { changeRoute } from '@/lib/api/http/change';

export const POST = changeRoute(({ db, id, now }) => acknowledge(db, id, now));
