import type { Metadata } from 'next';
import { definePage } from '@/app/define-page';
import { ChannelsView } from '@/components/alerts/channels-view';
import { listDeliveries } from '@/lib/alerts/deliver/log';
import { CHANNEL_FORMS } from '@/lib/alerts/settings/channel';
import { listChannels } from '@/lib/alerts/settings/stored';

export const metadata: Metadata = { title: 'Channels' };

export default definePage({
  load: async ({ db, alerting }) => ({
    channels: await listChannels(db, alerting),
    deliveries: await listDeliveries(db, alerting),
  }),
  render: (data) => <ChannelsView forms={CHANNEL_FORMS} initial={data} />,
});
