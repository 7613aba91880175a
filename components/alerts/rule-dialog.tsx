import { type ReactNode, useState } from 'react';
import { formatAmount, type FormField } from '@/lib/alerts/detect/form-field';
import type { RuleForm, RuleView } from '@/lib/alerts/settings/rule';
import type { ServerName } from '@/lib/model/names';
import { Choice, Field, FormDialog, request } from '../form';
import { ReplayPanel } from './replay-panel';
import { PATTERN_HINT } from './server-pattern';

type Values = Partial<Record<string, string | number | boolean>>;

/** The field as it stands while the form has these values. */
const fieldGiven = (field: FormField, values: Values): FormField => ({
  ...field,
  ...field.varies?.cases[String(values[field.varies.with])],
});

/** A setting's value for one field, as it would be typed. */
export function textOf(field: FormField, values: Values): string | undefined {
  const [value, { unit }] = [values[field.name], fieldGiven(field, values)];
  return unit && typeof value === 'number' ? formatAmount(value, unit) : value?.toString();
}

function RuleFields({ fields, old }: { fields: FormField[]; old: Values }): ReactNode {
  const [chosen, setChosen] = useState<Values>(() => ({
    ...Object.fromEntries(fields.map(({ name, options = {} }) => [name, Object.keys(options)[0]])),
    ...old,
  }));
  return fields.map((field) => {
    const { name, label, hint, options, hidden, required, inputMode, placeholder } = fieldGiven(
      field,
      chosen,
    );
    const [shared, initial] = [{ name, label, hint, half: true }, textOf(field, old)];
    if (hidden) return null;
    return options ? (
      <Choice
        key={name}
        {...shared}
        options={Object.entries(options)}
        initial={initial}
        onChange={(value) => setChosen({ ...chosen, [name]: value })}
      />
    ) : (
      <Field key={name} {...shared} {...{ required, inputMode, placeholder }} defaultValue={initial} />
    );
  });
}

interface Props {
  form: RuleForm;
  old?: RuleView;
  servers: readonly ServerName[];
  onClose: () => void;
}

export function RuleDialog({ form, old, servers, onClose }: Props): ReactNode {
  const save = (values: object): Promise<unknown> =>
    old ? request('PUT', `/api/v1/rules/${old.id}`, values) : request('POST', '/api/v1/rules', values);
  return (
    <FormDialog
      title={form.defaults ? `Tune: ${form.label.toLowerCase()}` : form.label}
      submit="Save"
      onSubmit={save}
      onClose={onClose}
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
