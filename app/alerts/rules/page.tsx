import type { Metadata } from 'next';
import type { ReactNode } from 'react';
import { type SearchParams, toUrlParams } from '@/app/search-params';
import { RulesView } from '@/components/alerts/rules-view';
import { FailurePage } from '@/components/problem';
import { RULE_FORMS } from '@/lib/alerts/settings/rule';
import { readRuleSettings } from '@/lib/alerts/settings/stored';
import { attempt } from '@/lib/api/attempt';
import { readServers } from '@/lib/store/servers/find-server';

export const metadata: Metadata = { title: 'Rules' };

export default async function RulesPage({
  searchParams,
}: {
  searchParams: SearchParams;
}): Promise<ReactNode> {
  const result = await attempt(await toUrlParams(searchParams), async ({ db, alerting }) => ({
    rules: await readRuleSettings(db, alerting),
    servers: (await readServers(db))
      .map(({ name, environment }) => ({ name, environment }))
      .toSorted((a, b) => a.name.localeCompare(b.name)),
  }));
  return 'data' in result ? (
    <RulesView forms={RULE_FORMS} initial={result.data} />
  ) : (
    <FailurePage {...result} />
  );
}
