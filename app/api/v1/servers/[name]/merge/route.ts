import { merge } from '@/lib/fleet/curate';
import { serverChangeRoute } from '@/lib/http/change';

export const POST = serverChangeRoute((server, { db, body, now }) => merge(db, server, body, now));
