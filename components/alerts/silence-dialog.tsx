import type { ReactNode } from 'react';
import { Choice, Field, FormDialog, request } from '../form';
import { useRuleLabels } from './rule-labels';
import { PATTERN_HINT } from './server-pattern';

const LENGTHS = [
  ['30', '30 minutes'],
  ['120', '2 hours'],
  ['480', '8 hours'],
  ['1440', '1 day'],
  ['10080', '7 days'],
] as const;

export function SilenceDialog({
  server,
  environment,
  onClose,
}: {
  server?: string;
  environment?: string;
  onClose: () => void;
}): ReactNode {
  const ruleLabels = useRuleLabels();
  return (
    <FormDialog
      title="Silence alerts"
      submit="Silence"
      onClose={onClose}
      onSubmit={(values) => request('POST', '/api/v1/silences', values)}
    >
      <Field label="Reason" name="reason" required hint="Silenced alerts still show here, but page no one." />
      <Choice half label="For" name="minutes" options={LENGTHS} initial="120" />
      <Choice half label="Rule" name="rule" options={[['', 'Every rule'], ...Object.entries(ruleLabels)]} />
      <Field half label="Server" name="server" required defaultValue={server} hint={PATTERN_HINT} />
      <Field half label="Environment" name="environment" defaultValue={environment} placeholder="*" />
    </FormDialog>
  );
}
