import type { Metadata } from 'next';
import { definePage } from '@/app/define-page';
import { RulesView } from '@/components/alerts/rules-view';
import { RULE_FORMS } from '@/lib/alerts/settings/rule';
import { readRuleSettings } from '@/lib/alerts/settings/stored';
import { readServers } from '@/lib/store/servers/find-server';

export const metadata: Metadata = { title: 'Rules' };

export default definePage({
  load: async ({ db, alerting }) => ({
    rules: await readRuleSettings(db, alerting),
    servers: (await readServers(db))
      .map(({ name, environment }) => ({ name, environment }))
      .toSorted((a, b) => a.name.localeCompare(b.name)),
  }),
  render: (data) => <RulesView forms={RULE_FORMS} initial={data} />,
});
