import { describeCall } from '@/lib/calls/describe-call';
import { itemRoute } from '@/lib/http/answer';
import { runtime } from '@/lib/runtime';

export const GET = itemRoute((id, { db, now }) => describeCall(db, id, runtime().traceLink, now));
