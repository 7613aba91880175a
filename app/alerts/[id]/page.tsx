import type { Metadata } from 'next';
import type { ReactNode } from 'react';
import { IncidentView } from '@/components/incident/incident-view';
import { FailurePage } from '@/components/problem';
import { attempt } from '@/lib/api/attempt';
import { describeIncident } from '@/lib/views/incident/describe-incident';

export const metadata: Metadata = { title: 'Incident' };

export default async function IncidentPage({
  params,
}: {
  params: Promise<{ id: string }>;
}): Promise<ReactNode> {
  const id = decodeURIComponent((await params).id);
  const result = await attempt(new URLSearchParams(), ({ db, alerting, now }) =>
    describeIncident(db, alerting, id, now),
  );
  return 'data' in result ? <IncidentView key={id} initial={result.data} /> : <FailurePage {...result} />;
}
