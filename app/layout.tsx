import '@fontsource-variable/inter/wght.css';
import './globals.css';
import type { Metadata } from 'next';
import { headers } from 'next/headers';
import type { ReactNode } from 'react';
import { FiringProvider } from '@/components/alerts/firing';
import { EnvironmentsProvider } from '@/components/environments';
import { LayoutProvider } from '@/components/layout-context';
import { OverridesProvider } from '@/components/overrides/banner';
import { listAlerts } from '@/lib/alerts/list-alerts';
import { RULE_LABELS } from '@/lib/alerts/rules';
import { attempt } from '@/lib/api/attempt';
import { type Access, ACCESS_HEADER, PERSON_HEADER } from '@/lib/model/scopes';
import { readEnvironments } from '@/lib/store/servers/find-server';
import { listOverrides } from '@/lib/views/overrides/list-overrides';

export const metadata: Metadata = { title: { default: 'Tailwatch', template: '%s · Tailwatch' } };
export const dynamic = 'force-dynamic';

export default async function RootLayout({ children }: { children: ReactNode }): Promise<ReactNode> {
  const none = new URLSearchParams();
  const [firing, environments, overrides] = await Promise.all([
    attempt(none, ({ db, alerting, query, now }) =>
      listAlerts(db, alerting, { range: query.range, state: 'firing' }, now),
    ),
    attempt(none, ({ db }) => readEnvironments(db)),
    attempt(none, ({ db, now }) => listOverrides(db, {}, now)),
  ]);
  const told = await headers();
  return (
    <html lang="en">
      <body>
        <LayoutProvider
          ruleLabels={RULE_LABELS}
          access={told.get(ACCESS_HEADER) as Access}
          person={decodeURIComponent(told.get(PERSON_HEADER) ?? '') || undefined}
        >
          <EnvironmentsProvider initial={'data' in environments ? environments.data : []}>
            <FiringProvider initial={'data' in firing ? firing.data : undefined}>
              <OverridesProvider initial={'data' in overrides ? overrides.data : undefined}>
                {children}
              </OverridesProvider>
            </FiringProvider>
          </EnvironmentsProvider>
        </LayoutProvider>
      </body>
    </html>
  );
}
