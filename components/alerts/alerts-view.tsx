'use client';

import type { ReactNode } from 'react';
import type { AlertList } from '@/lib/alerts/list-alerts';
import type { SilenceView } from '@/lib/alerts/settings/silences';
import { matchesServer } from '@/lib/alerts/state/server-pattern';
import { plural } from '@/lib/model/format';
import { request, useLive } from '../api';
import { Timestamp } from '../clock';
import { DialogButton } from '../dialog';
import { useEnvironment } from '../environments';
import { ActionButton } from '../form';
import { useRuleLabels } from '../layout-context';
import { RangePicker } from '../range-picker';
import { Panel, Section } from '../section';
import { RANGE_PARAMS, useUrl } from '../use-url';
import { AlertRows } from './alert-list';
import { AlertsLayout } from './alerts-layout';
import { useServerNames } from './pattern-matches';
import { describeServers } from './server-pattern';
import { SilenceDialog } from './silence-dialog';

function Silences({ silences }: { silences: SilenceView[] }): ReactNode {
  const ruleLabels = useRuleLabels();
  const servers = useServerNames();
  const environment = useEnvironment();
  const add = (
    <DialogButton needs="responder" label="Add a silence" className="link">
      <SilenceDialog environment={environment} />
    </DialogButton>
  );
  return (
    <Section title="Silences" aside={add} empty={silences.length === 0 && 'Nothing is silenced.'}>
      <ul>
        {silences.map((silence) => (
          <li key={silence.id} className="flex flex-wrap items-center gap-x-4 gap-y-2 list-row py-2">
            <div className="min-w-0 flex-1 wrap-anywhere">
              <span className="font-medium">{silence.rule ? ruleLabels[silence.rule] : 'Every rule'}</span> on{' '}
              {describeServers(silence)}{' '}
              {servers?.every((server) => !matchesServer(silence, server)) && (
                <span className="tag text-warn">matches no server now</span>
              )}
              <p className="text-xs text-soft">
                Until <Timestamp at={silence.expiresAt} /> ·{' '}
                {silence.createdBy && `by ${silence.createdBy} · `}
                {silence.reason}
              </p>
            </div>
            <ActionButton
              needs="responder"
              action={() => request('DELETE', `/api/v1/silences/${silence.id}`)}
            >
              End now
            </ActionButton>
          </li>
        ))}
      </ul>
    </Section>
  );
}

type Props = { initial: { list: AlertList; silences: SilenceView[] } };

export function AlertsView({ initial }: Props): ReactNode {
  const url = useUrl();
  const feeds = {
    list: useLive(`/api/v1/alerts${url.query([...RANGE_PARAMS, 'server', 'environment'])}`, initial.list),
    silences: useLive('/api/v1/silences', { silences: initial.silences }, 2_000),
  };
  const list = feeds.list.data;
  const firing = list.alerts.filter((alert) => alert.state === 'firing');
  const resolved = list.alerts.filter((alert) => alert.state === 'resolved');
  const environment = useEnvironment();
  const heading = firing.length > 0 ? `${plural(firing.length, 'alert')} firing` : 'No alert is firing';
  return (
    <AlertsLayout
      tab="Alerts"
      heading={environment ? `${heading} in ${environment}` : heading}
      feeds={Object.values(feeds)}
    >
      <Panel
        aria-label="Firing"
        empty={
          firing.length === 0 &&
          'Every server is watched for spikes, open circuits, stuck work and silence. There is no rule to write.'
        }
      >
        <AlertRows alerts={firing} now={list.now} withServer />
      </Panel>
      <Silences silences={feeds.silences.data.silences} />
      <div className="mt-2 -mb-1 flex justify-end">
        <RangePicker frame={list} />
      </div>
      <Section title="Resolved" empty={resolved.length === 0 && 'No alert was resolved in this range.'}>
        <AlertRows alerts={resolved} now={list.now} withServer />
      </Section>
    </AlertsLayout>
  );
}
