import type { ReactNode } from 'react';
import type { Freshness } from '../api';
import { EnvironmentPicker, useScope } from '../environments';
import { toQuery } from '../links';
import { Shell } from '../shell';
import { Tabs } from '../tabs';
import { NoChannelWarning } from './firing';

const TABS = { Alerts: '/alerts', Rules: '/alerts/rules', Channels: '/alerts/channels' };

interface Props {
  tab: keyof typeof TABS;
  heading: string;
  feeds: readonly Freshness[];
  children: ReactNode;
}

export function AlertsLayout({ tab, heading, feeds, children }: Props): ReactNode {
  const query = toQuery(useScope());
  const tabs = Object.fromEntries(Object.entries(TABS).map(([label, path]) => [label, path + query]));
  return (
    <Shell feeds={feeds} section="alerts" listsAlerts={tab === 'Alerts'}>
      <div className="flex flex-wrap items-center gap-2">
        <h1 className="mr-auto text-lg font-semibold">{heading}</h1>
        {tab === 'Alerts' && <EnvironmentPicker />}
        <Tabs label="Alerting" tabs={tabs} current={tab} />
      </div>
      <NoChannelWarning withLink={tab !== 'Channels'} />
      {children}
    </Shell>
  );
}
