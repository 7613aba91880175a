import type { Metadata } from 'next';
import type { ReactNode } from 'react';
import { type SearchParams, toUrlParams } from '@/app/search-params';
import { AlertsView } from '@/components/alerts/alerts-view';
import { FailurePage } from '@/components/problem';
import { listAlerts } from '@/lib/alerts/list-alerts';
import { listSilences } from '@/lib/alerts/settings/silences';
import { attempt } from '@/lib/api/attempt';

export const metadata: Metadata = { title: 'Alerts' };

export default async function AlertsPage({
  searchParams,
}: {
  searchParams: SearchParams;
}): Promise<ReactNode> {
  const result = await attempt(await toUrlParams(searchParams), async ({ db, alerting, query, now }) => ({
    list: await listAlerts(db, alerting, query, now),
    silences: await listSilences(db, now),
  }));
  return 'data' in result ? <AlertsView initial={result.data} /> : <FailurePage {...result} />;
}
