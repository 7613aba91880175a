import { itemRoute } from '@/lib/api/http/answer';
import { describeIncident } from '@/lib/views/incident/describe-incident';

export const GET = itemRoute((id, { db, alerting, now }) => describeIncident(db, alerting, id, now));
