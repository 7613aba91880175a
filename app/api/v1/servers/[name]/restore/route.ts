import { serverChangeRoute } from '@/lib/api/http/change';
import { restore } from '@/lib/store/servers/curate';

export const POST = serverChangeRoute((server, { db }) => restore(db, server));
