import type { Metadata } from 'next';
import { definePage } from '@/app/define-page';
import { AlertsView } from '@/components/alerts/alerts-view';
import { listAlerts } from '@/lib/alerts/list-alerts';
import { listSilences } from '@/lib/alerts/settings/silences';
import { ALERT_STATES, withStateAmong } from '@/lib/api/query';

export const metadata: Metadata = { title: 'Alerts' };

export default definePage({
  load: async ({ db, alerting, query, now }) => ({
    list: await listAlerts(db, alerting, withStateAmong(query, ALERT_STATES), now),
    silences: await listSilences(db, now),
  }),
  render: (data) => <AlertsView initial={data} />,
});
