import type { Metadata } from 'next';
import type { ReactNode } from 'react';
import { type SearchParams, toUrlParams } from '@/app/search-params';
import { ChannelsView } from '@/components/alerts/channels-view';
import { FailurePage } from '@/components/problem';
import { listDeliveries } from '@/lib/alerts/deliver/outbox';
import { CHANNEL_FORMS, viewOfChannel } from '@/lib/alerts/settings/channel';
import { readChannels } from '@/lib/alerts/settings/stored';
import { attempt } from '@/lib/api/attempt';

export const metadata: Metadata = { title: 'Channels' };

export default async function ChannelsPage({
  searchParams,
}: {
  searchParams: SearchParams;
}): Promise<ReactNode> {
  const result = await attempt(await toUrlParams(searchParams), async ({ db, alerting }) => ({
    channels: (await readChannels(db, alerting)).map(viewOfChannel),
    deliveries: await listDeliveries(db),
  }));
  return 'data' in result ? (
    <ChannelsView forms={CHANNEL_FORMS} initial={result.data} />
  ) : (
    <FailurePage {...result} />
  );
}
