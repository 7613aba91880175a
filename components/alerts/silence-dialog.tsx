import type { ReactNode } from 'react';
import type { ServerPattern } from '@/lib/alerts/state/server-pattern';
import { request } from '../api';
import { FormDialog } from '../dialog';
import { Field } from '../form';
import { useRuleLabels } from '../layout-context';
import { PatternFields } from './pattern-fields';

const LENGTHS = [
  ['30', '30 minutes'],
  ['120', '2 hours'],
  ['480', '8 hours'],
  ['1440', '1 day'],
  ['10080', '7 days'],
] as const;

type Props = Partial<ServerPattern> & { rule?: string };

export function SilenceDialog({ server, environment, rule }: Props): ReactNode {
  const ruleLabels = useRuleLabels();
  return (
    <FormDialog
      title="Silence alerts"
      submit="Silence"
      onSubmit={(values) => request('POST', '/api/v1/silences', values)}
    >
      <Field
        label="Reason"
        name="reason"
        required
        hint="Silenced alerts still show here, but page no one. One that still fires at the end pages again."
      />
      <Field half label="For" name="minutes" options={LENGTHS} defaultValue="120" />
      <Field
        half
        label="Rule"
        name="rule"
        defaultValue={rule}
        options={[['', 'Every rule'], ...Object.entries(ruleLabels)]}
      />
      <PatternFields required {...{ server, environment }} />
    </FormDialog>
  );
}
