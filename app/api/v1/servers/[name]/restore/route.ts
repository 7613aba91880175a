import { restore } from '@/lib/fleet/curate';
import { serverChangeRoute } from '@/lib/http/change';

export const POST = serverChangeRoute((server, { db }) => restore(db, server));
