'use client';

import { type ReactNode, useState } from 'react';
import type { TestResult } from '@/lib/alerts/deliver/try-channel';
import type { ChannelForm, ChannelView } from '@/lib/alerts/settings/channel';
import { isSameName } from '@/lib/alerts/settings/channel-name';
import { request, useLive } from '../api';
import { Timestamp } from '../clock';
import { ConfirmButton, DialogButton } from '../dialog';
import { ActionButton } from '../form';
import { Section } from '../section';
import { AlertsLayout } from './alerts-layout';
import { ChannelDialog } from './channel-dialog';
import { DeliveryLog, type Log } from './delivery-log';

function describeRoute({ environments, servers, owners, severities }: ChannelView): string {
  const which = severities.length === 1 ? `Only ${severities[0]} alerts` : 'All alerts';
  return `${which} of ${servers.join(', ') || 'every server'}${owners.length > 0 ? ` whose owner is ${owners.join(' or ')}` : ''}, in ${environments.join(', ') || 'all environments but development, staging and test'}`;
}

type RowProps = { channel: ChannelView; forms: ChannelForm[]; sharesName: boolean };

function Row({ channel, forms, sharesName }: RowProps): ReactNode {
  const { failure } = channel;
  const form = forms.find(({ name }) => name === channel.type);
  const canSign = form?.fields.some(({ signingKeyPrefix }) => signingKeyPrefix !== undefined);
  // A result is about the settings that were tested, and leaves the screen with them, however late it arrives.
  const [edits, setEdits] = useState(0);
  const [last, setLast] = useState<TestResult & { edits: number }>();
  const tried = last?.edits === edits && last.delivered === !failure ? last : undefined;
  const api = `/api/v1/channels/${encodeURIComponent(channel.id)}`;
  const test = async (): Promise<void> => {
    setLast(undefined);
    setLast({ ...(await request<TestResult>('POST', `${api}/test`)), edits });
  };
  return (
    <li className="flex flex-wrap items-center gap-2 list-row">
      <div className="min-w-0 flex-1 basis-72 wrap-anywhere">
        <span className="font-semibold">{channel.name}</span> <span className="tag">{form?.label}</span>{' '}
        {canSign && !channel.signed && <span className="tag text-warn">unsigned</span>}{' '}
        {sharesName && <span className="tag text-warn">shares its name</span>}{' '}
        {channel.source !== 'browser' && <span className="tag">from the {channel.source}</span>}
        <p className="text-xs text-soft">{describeRoute(channel)}</p>
        {failure && (
          <p className="text-xs font-medium text-bad">
            Failing since <Timestamp at={failure.since} />
            {tried?.result !== failure.reason && ` · ${failure.reason}`}
          </p>
        )}
        <output className={`block text-xs font-medium ${tried?.delivered ? 'text-good' : 'text-bad'}`}>
          {tried && `The test was ${tried.delivered ? '' : 'not '}delivered: ${tried.result}.`}
        </output>
      </div>
      <ActionButton action={test}>Send a test</ActionButton>
      {channel.source === 'browser' && (
        <>
          <DialogButton label="Edit…">
            <ChannelDialog forms={forms} old={channel} onSaved={() => setEdits(edits + 1)} />
          </DialogButton>
          <ConfirmButton verb="Remove" subject={channel.name} action={() => request('DELETE', api)}>
            Messages that are waiting for it are dropped, and it will not hear when its alerts resolve.
          </ConfirmButton>
        </>
      )}
    </li>
  );
}

type Props = { forms: ChannelForm[]; initial: { channels: ChannelView[]; log: Log } };

export function ChannelsView({ forms, initial }: Props): ReactNode {
  const feeds = {
    channels: useLive('/api/v1/channels', { channels: initial.channels }, 2_000),
    log: useLive('/api/v1/deliveries', initial.log),
  };
  const { channels } = feeds.channels.data;
  const anyType = new Intl.ListFormat('en-GB', { type: 'disjunction' }).format(forms.map(({ noun }) => noun));
  const add = (
    <DialogButton label="Add a channel…" className="button primary text-sm">
      <ChannelDialog forms={forms} />
    </DialogButton>
  );
  return (
    <AlertsLayout tab="Channels" heading="Channels" feeds={Object.values(feeds)}>
      <Section
        title="Who is paged"
        aside={add}
        empty={channels.length === 0 && `Add ${anyType}, and send it a test.`}
      >
        <ul>
          {channels.map((channel) => (
            <Row
              key={channel.id}
              channel={channel}
              forms={forms}
              sharesName={channels.some((other) => other !== channel && isSameName(other, channel))}
            />
          ))}
        </ul>
      </Section>
      <DeliveryLog {...feeds.log.data} />
    </AlertsLayout>
  );
}
