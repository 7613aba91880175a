import type { Metadata } from 'next';
import { definePage } from '@/app/define-page';
import { ChannelsView } from '@/components/alerts/channels-view';
import { listDeliveries } from '@/lib/alerts/deliver/outbox';
import { CHANNEL_FORMS, viewOfChannel } from '@/lib/alerts/settings/channel';
import { readChannels } from '@/lib/alerts/settings/stored';

export const metadata: Metadata = { title: 'Channels' };

export default definePage({
  load: async ({ db, alerting }) => ({
    channels: (await readChannels(db, alerting)).map(viewOfChannel),
    deliveries: await listDeliveries(db),
  }),
  render: (data) => <ChannelsView forms={CHANNEL_FORMS} initial={data} />,
});
