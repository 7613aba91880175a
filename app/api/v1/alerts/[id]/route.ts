import { itemRoute } from '@/lib/http/answer';
import { describeIncident } from '@/lib/incidents/describe-incident';

export const GET = itemRoute((id, { db, alerting, now }) => describeIncident(db, alerting, id, now));
