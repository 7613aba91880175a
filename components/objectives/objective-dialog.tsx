import { type ReactNode, useId } from 'react';
import { formatAmount } from '@/lib/alerts/detect/form-field';
import { DEFAULT_DAYS, formatTarget, type Objective } from '@/lib/model/objective';
import { useServerNames } from '../alerts/pattern-matches';
import { request } from '../api';
import { FormDialog } from '../dialog';
import { Field } from '../form';
import { serverApi, type ServerRef } from '../links';

const LABELS = { target: 'Target', under: 'Within', days: 'Days', tool: 'Tool' };

interface Props {
  /** Without it, the form asks which server. */
  of?: ServerRef;
  /** An objective that is being edited, or a suggestion. */
  old?: Partial<Objective>;
  tools?: readonly string[];
}

function ServerChoice(): ReactNode {
  const servers = useServerNames() ?? [];
  const options = servers.map(
    ({ name, environment }) =>
      [JSON.stringify({ server: name, environment }), `${name} (${environment})`] as const,
  );
  return <Field label="Server" name="server" required options={options} />;
}

export function ObjectiveDialog({ of, old = {}, tools = [] }: Props): ReactNode {
  const list = useId();
  const isEdit = old.tool !== undefined;
  const save = ({ server, ...values }: Record<string, string>): Promise<unknown> =>
    request('PUT', serverApi(of ?? (JSON.parse(server!) as ServerRef), '/objective'), {
      tool: old.tool,
      ...values,
    });
  const subject = of && ` for ${old.tool ? `${old.tool} on ` : ''}${of.server} in ${of.environment}`;
  return (
    <FormDialog title={`${isEdit ? 'The' : 'An'} objective${subject ?? ''}`} submit="Save" onSubmit={save}>
      <p className="col-span-full text-soft">
        Tailwatch counts the calls that ran, less the cancelled ones, and pages when the bad ones spend the
        budget too fast.
      </p>
      {!of && <ServerChoice />}
      <Field
        half
        required
        label={LABELS.target}
        name="target"
        defaultValue={old.target && formatTarget(old.target)}
        placeholder="Such as 99.5%"
        hint="The share that must succeed"
      />
      <Field
        half
        label={LABELS.under}
        name="under"
        defaultValue={old.underMs ? formatAmount(old.underMs, 'duration') : undefined}
        placeholder="Any time"
        hint="Such as 2 s. Slower is bad"
      />
      <Field
        half
        label={LABELS.days}
        name="days"
        inputMode="numeric"
        defaultValue={old.days}
        placeholder={`${DEFAULT_DAYS}`}
      />
      {!isEdit && <Field half label={LABELS.tool} name="tool" placeholder="The whole server" {...{ list }} />}
      <datalist id={list}>
        {tools.map((tool) => (
          <option key={tool}>{tool}</option>
        ))}
      </datalist>
    </FormDialog>
  );
}
