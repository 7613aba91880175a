import { retire } from '@/lib/fleet/curate';
import { serverChangeRoute } from '@/lib/http/change';

export const POST = serverChangeRoute((server, { db, now }) => retire(db, server, now));
