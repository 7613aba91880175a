import type { Metadata } from 'next';
import { definePage } from '@/app/define-page';
import { ChannelsView } from '@/components/alerts/channels-view';
import { listDeliveries } from '@/lib/alerts/deliver/log';
import { CHANNEL_FORMS } from '@/lib/alerts/settings/channel';
import { listChannels } from '@/lib/alerts/settings/stored';
import { iso } from '@/lib/model/time';

export const metadata: Metadata = { title: 'Channels' };

export default definePage({
  load: async ({ db, alerting, now }) => ({
    channels: await listChannels(db, alerting),
    log: { deliveries: await listDeliveries(db, alerting), now: iso(now) },
  }),
  render: (data) => <ChannelsView forms={CHANNEL_FORMS} initial={data} />,
});
