import type { ReactNode } from 'react';
import type { Freshness } from '../api';
import { Link } from '../links';
import { Shell } from '../shell';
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
    <Shell feeds={feeds} section="alerts" banner={tab !== 'Alerts'}>
      <div className="flex flex-wrap items-center gap-2">
        <h1 className="mr-auto text-lg font-semibold">{heading}</h1>
        <nav aria-label="Alerting" className="control flex p-0.5 max-sm:w-full">
          {Object.entries(TABS).map(([label, href]) => (
            <Link
              key={href}
              href={href}
              aria-current={label === tab ? 'page' : undefined}
              className="flex flex-1 items-center justify-center rounded px-3 text-soft hover:text-ink aria-[current]:bg-line aria-[current]:font-medium aria-[current]:text-ink"
            >
              {label}
            </Link>
          ))}
        </nav>
      </div>
      <NoChannelWarning />
      {children}
    </Shell>
  );
}
