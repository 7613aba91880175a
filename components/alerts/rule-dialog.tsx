import { type ReactNode, useState } from 'react';
import { formatAmount, type FormField } from '@/lib/alerts/detect/form-field';
import type { RuleForm, RuleView } from '@/lib/alerts/settings/rule';
import type { ServerName } from '@/lib/model/names';
import { saveTo } from '../api';
import { FormDialog } from '../dialog';
import { Field } from '../form';
import { ReplayPanel } from './replay-panel';
import { PATTERN_HINT } from './server-pattern';

type Values = Partial<Record<string, string | number | boolean>>;

/** Returns the field as it stands for these values, since its unit or hint can depend on another field. */
const resolveField = (field: FormField, values: Values): FormField => ({
  ...field,
  ...field.varies?.cases[String(values[field.varies.with])],
});

/** Formats the value of one field as a user would type it. */
export function textOf(field: FormField, values: Values): string | undefined {
  const [value, { unit }] = [values[field.name], resolveField(field, values)];
  return unit && typeof value === 'number' ? formatAmount(value, unit) : value?.toString();
}

function RuleFields({ fields, old }: { fields: FormField[]; old: Values }): ReactNode {
  const [chosen, setChosen] = useState<Values>(() => ({
    ...Object.fromEntries(fields.map(({ name, options = {} }) => [name, Object.keys(options)[0]])),
    ...old,
  }));
  return fields.map((field) => {
    const { name, label, hint, options, hidden, ...input } = resolveField(field, chosen);
    const { required, inputMode, placeholder } = input;
    const shared = { name, label, hint, half: true, defaultValue: textOf(field, old) };
    if (hidden) return null;
    if (!options) return <Field key={name} {...shared} {...{ required, inputMode, placeholder }} />;
    const choose = (value: string): void => setChosen({ ...chosen, [name]: value });
    return <Field key={name} {...shared} options={Object.entries(options)} onChange={choose} />;
  });
}

interface Props {
  form: RuleForm;
  old?: RuleView;
  servers: readonly ServerName[];
}

export function RuleDialog({ form, old, servers }: Props): ReactNode {
  const save = (values: object): Promise<unknown> => saveTo('/api/v1/rules', old?.id, values);
  return (
    <FormDialog
      title={form.defaults ? `Tune: ${form.label.toLowerCase()}` : form.label}
      submit="Save"
      onSubmit={save}
    >
      <input type="hidden" name="rule" value={form.name} />
      <Field
        half
        label="Server"
        name="server"
        list="server-names"
        defaultValue={old?.server}
        placeholder="*"
        hint={PATTERN_HINT}
      />
      <Field half label="Environment" name="environment" defaultValue={old?.environment} placeholder="*" />
      <datalist id="server-names">
        {[...new Set(servers.map(({ name }) => name))].map((name) => (
          <option key={name}>{name}</option>
        ))}
      </datalist>
      <RuleFields fields={form.fields} old={{ ...old }} />
      <ReplayPanel servers={servers} replaces={old?.id} />
    </FormDialog>
  );
}
