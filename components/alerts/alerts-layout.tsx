import type { ReactNode } from 'react';
import type { Freshness } from '../api';
import { EnvironmentPicker } from '../environments';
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
  return (
    <Shell feeds={feeds} section="alerts" listsAlerts={tab === 'Alerts'}>
      <div className="flex flex-wrap items-center gap-2">
        <h1 className="mr-auto text-lg font-semibold">{heading}</h1>
{tab === 'Alerts' && <EnvironmentPicker />}
        <Tabs label="Alerting" tabs={TABS} current={tab} />
      </div>
      <NoChannelWarning />
      {children}
    </Shell>
  );
}
