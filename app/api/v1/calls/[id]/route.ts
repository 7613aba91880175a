import { itemRoute } from '@/lib/api/http/answer';
import { runtime } from '@/lib/api/runtime';
import { describeCall } from '@/lib/views/calls/describe-call';

export const GET = itemRoute((id, { db, now }) => describeCall(db, id, runtime().traceLink, now));
