import { type ReactNode, useState } from 'react';
import { askForUnit, formatAmount, type FormField } from '@/lib/alerts/detect/form-field';
import type { RuleForm, RuleView } from '@/lib/alerts/settings/rule';
import { saveTo } from '../api';
import { FormDialog } from '../dialog';
import { Field } from '../form';
import { PatternFields } from './pattern-fields';
import { ReplayPanel } from './replay-panel';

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

/** Refuses a number without its unit. Only a program can be trusted to mean 50% by 0.5. */
function checkUnits(fields: readonly FormField[], values: Record<string, string>): void {
  for (const field of fields) {
    const { name, label, unit } = resolveField(field, values);
    const problem = unit && askForUnit(values[name], unit);
    if (problem) throw new Error(`“${label}” ${problem}`);
  }
}

export function RuleDialog({ form, old }: { form: RuleForm; old?: RuleView }): ReactNode {
  const check = (values: Record<string, string>): void => checkUnits(form.fields, values);
  const save = async (values: Record<string, string>): Promise<void> => {
    check(values);
    await saveTo('/api/v1/rules', old?.id, values);
  };
  return (
    <FormDialog
      title={form.defaults ? `Tune: ${form.label.toLowerCase()}` : form.label}
      submit="Save"
      onSubmit={save}
    >
      <input type="hidden" name="rule" value={form.name} />
      <PatternFields server={old?.server} environment={old?.environment} />
      <RuleFields fields={form.fields} old={{ ...old }} />
      <ReplayPanel replaces={old?.id} check={check} />
    </FormDialog>
  );
}
