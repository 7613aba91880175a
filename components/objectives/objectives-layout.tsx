import type { ReactNode } from 'react';
import { useServerNames } from '../alerts/pattern-matches';
import type { Freshness } from '../api';
import { Button } from '../controls';
import { EnvironmentPicker } from '../environments';
import { OwnerFilter } from '../owners/owner-filter';
import { Shell } from '../shell';
import { Tabs } from '../tabs';
import { useUrl } from '../use-url';

export const FLEET_FILTERS = ['environment', 'owner', 'server'] as const;

/** Budgets span weeks, and a large fleet's take work. */
export const BUDGET_POLL_MS = 15_000;

/** Whether rows need their environment, since the page shows several. */
export const hasSeveralEnvironments = (rows: readonly { environment: string }[]): boolean =>
  rows.some(({ environment }) => environment !== rows[0]!.environment);

interface Props {
  tab: 'Objectives' | 'Weekly review';
  heading: string;
  feed: Freshness;
  children: ReactNode;
}

export function ObjectivesLayout({ tab, heading, feed, children }: Props): ReactNode {
  const url = useUrl();
  const servers = useServerNames() ?? [];
  const server = url.get('server');
  const query = url.query(FLEET_FILTERS);
  return (
    <Shell feeds={[feed]} section="objectives">
      <div className="flex flex-wrap items-center gap-2">
        <h1 className="mr-auto text-lg font-semibold max-lg:w-full">{heading}</h1>
        {server && (
          <Button
            onClick={() => url.set({ server: undefined })}
            className="button max-w-full"
            title="Show every server"
          >
            <span className="truncate">Only {server}</span>&nbsp;<span aria-hidden>×</span>
          </Button>
        )}
        <EnvironmentPicker />
        <OwnerFilter owners={servers.map(({ owner }) => owner ?? null)} />
        <Tabs
          label="Objectives"
          tabs={{ Objectives: `/objectives${query}`, 'Weekly review': `/review${query}` }}
          current={tab}
        />
      </div>
      {children}
    </Shell>
  );
}
