import type { Metadata } from 'next';
import { definePage } from '@/app/define-page';
import { RulesView } from '@/components/alerts/rules-view';
import { RULE_FORMS } from '@/lib/alerts/settings/rule';
import { readRuleSettings } from '@/lib/alerts/settings/stored';

export const metadata: Metadata = { title: 'Rules' };

export default definePage({
  load: async ({ db, alerting }) => ({ rules: await readRuleSettings(db, alerting) }),
  render: (data) => <RulesView forms={RULE_FORMS} initial={data} />,
});
