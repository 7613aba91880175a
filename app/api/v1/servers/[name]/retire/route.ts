import { serverChangeRoute } from '@/lib/api/http/change';
import { retire } from '@/lib/store/servers/curate';

export const POST = serverChangeRoute((server, { db, now }) => retire(db, server, now));
