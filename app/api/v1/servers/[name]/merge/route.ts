import { merge } from '@/lib/fleet/curate';
import { serverChangeRoute } from '@/lib/http/change';
import { runtime } from '@/lib/runtime';

export const POST = serverChangeRoute((server, { body, now }) =>
  merge(runtime().patientDb, server, body, now),
);
