import { type ReactNode, useState } from 'react';
import {
  DEFAULT_TUNING,
  type Metric,
  type Override,
  RULE_LABELS,
  type RuleName,
  type Threshold,
} from '@/lib/alerts/rules';
import type { RuleView } from '@/lib/alerts/settings/stored';
import type { ServerName } from '@/lib/model/names';
import { Choice, Field, FormDialog, request } from '../form';
import { ReplayPanel } from './replay-panel';
import { PATTERN_HINT } from './silence-dialog';

export const METRIC_LABELS: Record<Metric, string> = {
  timeout_rate: 'Timeout rate',
  error_rate: 'Error rate',
  p50: 'p50',
  p95: 'p95',
  p99: 'p99',
};
const SEVERITY_OPTIONS = [
  ['critical', 'Critical'],
  ['warning', 'Warning'],
] as const;

export const percent = (share: number): string => `${Number((share * 100).toPrecision(10))}%`;
export const limitOf = ({ metric, above }: Threshold): string =>
  metric.endsWith('_rate') ? percent(above) : above >= 1_000 ? `${above / 1_000} s` : `${above} ms`;

function ThresholdFields({ old }: { old: Threshold | undefined }): ReactNode {
  const [metric, setMetric] = useState<string>(old?.metric ?? 'timeout_rate');
  return (
    <>
      <Choice
        half
        label="Figure"
        name="metric"
        options={Object.entries(METRIC_LABELS)}
        initial={metric}
        onChange={setMetric}
      />
      <Field
        half
        label="Above"
        name="above"
        required
        defaultValue={old && limitOf(old)}
        placeholder={metric.endsWith('_rate') ? 'Such as 2%' : 'Such as 1.5 s'}
      />
      <Field
        half
        label="Over minutes"
        name="windowMinutes"
        inputMode="numeric"
        defaultValue={old?.windowMinutes}
        placeholder="5"
      />
      <Field
        half
        label="Of at least calls"
        name="minCalls"
        inputMode="numeric"
        defaultValue={old?.minCalls}
        placeholder="20"
      />
      <Field half label="Tool or job" name="tool" defaultValue={old?.tool} placeholder="The whole server" />
      <Choice half label="Severity" name="severity" options={SEVERITY_OPTIONS} initial={old?.severity} />
    </>
  );
}

function TuningFields({ rule, old }: { rule: Override['rule']; old: Override | undefined }): ReactNode {
  const usual = DEFAULT_TUNING[rule];
  const states = [
    ['', 'Unchanged'],
    ['true', 'On'],
    ['false', 'Off'],
  ] as const;
  return (
    <>
      <Choice half label="State" name="enabled" options={states} initial={old?.enabled?.toString()} />
      <Choice
        half
        label="Severity"
        name="severity"
        options={[['', 'Unchanged'], ...SEVERITY_OPTIONS]}
        initial={old?.severity}
      />
      {rule !== 'server_silent' && (
        <>
          <Field
            half
            label="At least this many"
            name="minCount"
            inputMode="numeric"
            defaultValue={old?.minCount}
            placeholder={String(usual.minCount)}
          />
          <Field
            half
            label="At least this share"
            name="minRate"
            defaultValue={old?.minRate === undefined ? undefined : percent(old.minRate)}
            placeholder={percent(usual.minRate)}
          />
        </>
      )}
    </>
  );
}

interface Props {
  rule: RuleName;
  old?: RuleView;
  servers: readonly ServerName[];
  onClose: () => void;
}

export function RuleDialog({ rule, old, servers, onClose }: Props): ReactNode {
  const save = (values: object): Promise<unknown> =>
    old ? request('PUT', `/api/v1/rules/${old.id}`, values) : request('POST', '/api/v1/rules', values);
  return (
    <FormDialog
      title={rule === 'threshold' ? RULE_LABELS[rule] : `Tune: ${RULE_LABELS[rule].toLowerCase()}`}
      submit="Save"
      onSubmit={save}
      onClose={onClose}
    >
      <input type="hidden" name="rule" value={rule} />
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
      {rule === 'threshold' ? (
        <ThresholdFields old={old as Threshold | undefined} />
      ) : (
        <TuningFields rule={rule} old={old as Override | undefined} />
      )}
      <ReplayPanel servers={servers} replaces={old?.id} />
    </FormDialog>
  );
}
