'use client';

import { type ReactNode, useState } from 'react';
import type { AlertList } from '@/lib/alerts/list-alerts';
import type { SilenceView } from '@/lib/alerts/settings/silences';
import { plural } from '@/lib/model/format';
import { Moment } from '../clock';
import { Action, request } from '../form';
import { RangePicker } from '../range-picker';
import { Nothing, Section } from '../section';
import { useLive } from '../use-live';
import { RANGE_PARAMS, useUrl } from '../use-url';
import { Alerts } from './alert-list';
import { AlertsFrame } from './frame';
import { useRuleLabels } from './rule-labels';
import { describeServers } from './server-pattern';
import { SilenceDialog } from './silence-dialog';

function Silences({ silences }: { silences: SilenceView[] }): ReactNode {
  const ruleLabels = useRuleLabels();
  const [adding, setAdding] = useState(false);
  const add = (
    <button type="button" onClick={() => setAdding(true)} className="link">
      Add a silence
    </button>
  );
  return (
    <Section title="Silences" aside={add}>
      {silences.length === 0 && <p className="px-3 pt-1 pb-3 text-soft">Nothing is silenced.</p>}
      <ul>
        {silences.map((silence) => (
          <li
            key={silence.id}
            className="flex flex-wrap items-center gap-x-4 gap-y-2 border-t border-line px-3 py-2 first:border-t-0"
          >
            <div className="min-w-0 flex-1 wrap-anywhere">
              <span className="font-medium">{silence.rule ? ruleLabels[silence.rule] : 'Every rule'}</span> on{' '}
              {describeServers(silence)}
              <p className="text-xs text-soft">
                Until <Moment at={silence.expiresAt} /> · {silence.reason}
              </p>
            </div>
            <Action work={() => request('DELETE', `/api/v1/silences/${silence.id}`)}>End now</Action>
          </li>
        ))}
      </ul>
      {adding && <SilenceDialog onClose={() => setAdding(false)} />}
    </Section>
  );
}

export function AlertsView({
  initial,
}: {
  initial: { list: AlertList; silences: SilenceView[] };
}): ReactNode {
  const url = useUrl();
  const feeds = {
    list: useLive(`/api/v1/alerts${url.query([...RANGE_PARAMS, 'server', 'environment'])}`, initial.list),
    silences: useLive('/api/v1/silences', { silences: initial.silences }, 2_000),
  };
  const list = feeds.list.data;
  const firing = list.alerts.filter((alert) => alert.state === 'firing');
  const resolved = list.alerts.filter((alert) => alert.state === 'resolved');
  return (
    <AlertsFrame
      tab="Alerts"
      heading={firing.length > 0 ? `${plural(firing.length, 'alert')} firing` : 'No alert is firing'}
      feeds={Object.values(feeds)}
    >
      <section aria-label="Firing" className="panel flex flex-col">
        {firing.length > 0 ? (
          <Alerts alerts={firing} now={list.now} withServer />
        ) : (
          <Nothing>
            Every server is watched for spikes, open circuits, stuck work and silence. There is no rule to
            write.
          </Nothing>
        )}
      </section>
      <Silences silences={feeds.silences.data.silences} />
      <div className="mt-2 -mb-1 flex justify-end">
        <RangePicker frame={list} />
      </div>
      <Section title="Resolved">
        {resolved.length > 0 ? (
          <Alerts alerts={resolved} now={list.now} withServer />
        ) : (
          <Nothing>No alert was resolved in this range.</Nothing>
        )}
      </Section>
    </AlertsFrame>
  );
}
