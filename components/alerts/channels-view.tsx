'use client';

import { type ReactNode, useState } from 'react';
import type { DeliveryView } from '@/lib/alerts/deliver/outbox';
import type { TestResult } from '@/lib/alerts/deliver/try-channel';
import type { ChannelForm, ChannelView } from '@/lib/alerts/settings/channel';
import { Action, FormDialog, request } from '../form';
import { Nothing, Section } from '../section';
import { useLive } from '../use-live';
import { ChannelDialog } from './channel-dialog';
import { DeliveryLog } from './delivery-log';
import { AlertsFrame } from './frame';

function describeRoute({ environments, servers, severities }: ChannelView): string {
  const which = severities.length === 1 ? `Only ${severities[0]} alerts` : 'All alerts';
  return `${which} of ${servers.join(', ') || 'every server'}, in ${environments.join(', ') || 'all environments but development, staging and test'}`;
}

function Row({ channel, forms }: { channel: ChannelView; forms: ChannelForm[] }): ReactNode {
  const form = forms.find(({ name }) => name === channel.type);
  const canSign = form?.fields.some(({ signingKeyPrefix }) => signingKeyPrefix !== undefined);
  const [open, setOpen] = useState<'edit' | 'remove'>();
  const [tried, setTried] = useState<TestResult>();
  const close = (): void => setOpen(undefined);
  const api = `/api/v1/channels/${encodeURIComponent(channel.id)}`;
  const test = async (): Promise<void> => {
    setTried(undefined);
    setTried(await request('POST', `${api}/test`));
  };
  return (
    <li className="flex flex-wrap items-center gap-2 border-t border-line px-3 py-2.5 first:border-t-0">
      <div className="min-w-0 flex-1 basis-72 wrap-anywhere">
        <span className="font-semibold">{channel.name}</span> <span className="tag">{form?.label}</span>{' '}
        {canSign && !channel.signed && <span className="tag text-warn">unsigned</span>}{' '}
        {channel.source !== 'browser' && <span className="tag">from the {channel.source}</span>}
        <p className="text-xs text-soft">{describeRoute(channel)}</p>
        <output className={`block text-xs font-medium ${tried?.delivered ? 'text-good' : 'text-bad'}`}>
          {tried && `The test was ${tried.delivered ? '' : 'not '}delivered: ${tried.result}.`}
        </output>
      </div>
      <Action work={test}>Send a test</Action>
      {channel.source === 'browser' &&
        (['edit', 'remove'] as const).map((what) => (
          <button key={what} type="button" onClick={() => setOpen(what)} className="button capitalize">
            {what}…
          </button>
        ))}
      {open === 'edit' && <ChannelDialog forms={forms} old={channel} onClose={close} />}
      {open === 'remove' && (
        <FormDialog
          title={`Remove ${channel.name}?`}
          submit="Remove"
          onClose={close}
          onSubmit={() => request('DELETE', api)}
        >
          <p className="col-span-full">
            Messages that are waiting for it are dropped, and it will not hear when its alerts resolve.
          </p>
        </FormDialog>
      )}
    </li>
  );
}

export function ChannelsView({
  forms,
  initial,
}: {
  forms: ChannelForm[];
  initial: { channels: ChannelView[]; deliveries: DeliveryView[] };
}): ReactNode {
  const feeds = {
    channels: useLive('/api/v1/channels', { channels: initial.channels }, 2_000),
    log: useLive('/api/v1/deliveries', { deliveries: initial.deliveries }),
  };
  const [adding, setAdding] = useState(false);
  const { channels } = feeds.channels.data;
  const anyType = new Intl.ListFormat('en-GB', { type: 'disjunction' }).format(forms.map(({ noun }) => noun));
  const add = (
    <button type="button" onClick={() => setAdding(true)} className="button primary text-sm">
      Add a channel…
    </button>
  );
  return (
    <AlertsFrame tab="Channels" heading="Channels" feeds={Object.values(feeds)}>
      <Section title="Who is paged" aside={add}>
        {channels.length === 0 && <Nothing>Add {anyType}, and send it a test.</Nothing>}
        <ul>
          {channels.map((channel) => (
            <Row key={channel.id} channel={channel} forms={forms} />
          ))}
        </ul>
      </Section>
      <DeliveryLog deliveries={feeds.log.data.deliveries} />
      {adding && <ChannelDialog forms={forms} onClose={() => setAdding(false)} />}
    </AlertsFrame>
  );
}
