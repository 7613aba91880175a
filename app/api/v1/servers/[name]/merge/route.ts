import { serverChangeRoute } from '@/lib/api/http/change';
import { runtime } from '@/lib/api/runtime';
import { merge } from '@/lib/store/servers/curate';

export const POST = serverChangeRoute((server, { body, now }) =>
  merge(runtime().patientDb, server, body, now),
);
