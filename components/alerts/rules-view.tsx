'use client';

import type { ReactNode } from 'react';
import { formatAmount } from '@/lib/alerts/detect/form-field';
import type { RuleForm, RuleView } from '@/lib/alerts/settings/rule';
import { request, useLive } from '../api';
import { ConfirmButton, DialogButton } from '../dialog';
import { AlertsLayout } from './alerts-layout';
import { RuleDialog, textOf } from './rule-dialog';
import { describeServers } from './server-pattern';

/** Returns "off, at least 10" for a tuned rule, say, or "p95 above 2 s …, critical" for an added one. */
function describe({ defaults, fields, phrases }: RuleForm, setting: RuleView): string {
  const { enabled, severity } = setting;
  const own = Object.entries(phrases).flatMap(([name, phrase]) => {
    const field = fields.find((one) => one.name === name);
    const text = field && textOf(field, { ...setting });
    return text === undefined ? [] : phrase.replace('#', () => field?.options?.[text] ?? text);
  });
  const parts = defaults
    ? [enabled !== undefined && (enabled ? 'on' : 'off'), severity, ...own]
    : [own.join(' '), enabled ? severity : 'off'];
  return parts.filter(Boolean).join(', ') || 'unchanged';
}

interface Props {
  forms: RuleForm[];
  initial: { rules: RuleView[] };
}

export function RulesView({ forms, initial }: Props): ReactNode {
  const live = useLive('/api/v1/rules', { rules: initial.rules }, 2_000);
  const editButton = (label: string, form: RuleForm, old?: RuleView): ReactNode => (
    <DialogButton label={label}>
      <RuleDialog form={form} old={old} />
    </DialogButton>
  );

  const settingRow = (form: RuleForm, setting: RuleView): ReactNode => (
    <li key={setting.id} className="flex flex-wrap items-center gap-2 rounded-md bg-page px-3 py-1.5">
      <span className="min-w-0 flex-1 basis-56 wrap-anywhere">
        On <span className="font-medium">{describeServers(setting)}</span>: {describe(form, setting)}
      </span>
      {setting.source === 'browser' ? (
        <div className="flex gap-2">
          {editButton('Edit…', form, setting)}
          <ConfirmButton
            verb="Remove"
            subject={`this ${form.defaults ? 'setting' : form.label.toLowerCase()}`}
            action={() => request('DELETE', `/api/v1/rules/${setting.id}`)}
          >
            On {describeServers(setting)}: {describe(form, setting)}.{' '}
            {form.defaults
              ? `Without it, “${form.label}” follows its other settings and its defaults there.`
              : 'An alert that rests on it alone is closed, and its channels are told that this is not a recovery.'}
          </ConfirmButton>
        </div>
      ) : (
        <span className="tag">from the file</span>
      )}
    </li>
  );

  return (
    <AlertsLayout tab="Rules" heading="Rules" feeds={[live]}>
      <div className="panel">
        {forms.map((form) => {
          const { name, label, description, defaults: usual } = form;
          return (
            <section key={name} aria-label={label} className="flex flex-col gap-2 list-row">
              <div className="flex items-start gap-4 @max-[18rem]:flex-col">
                <div className="min-w-0 flex-1">
                  <h2 className="inline font-semibold">{label}</h2>{' '}
                  {usual && (
                    <span className="ml-1 text-xs text-soft">
                      By default {usual.enabled ? 'on' : 'off'}, {usual.severity}
                      {!!usual.minRate &&
                        `, from a count of ${usual.minCount} and a rate of ${formatAmount(usual.minRate, 'share')}`}
                    </span>
                  )}
                  <p className="text-soft">{description}</p>
                </div>
                {editButton(usual ? 'Tune…' : 'Add…', form)}
              </div>
              <ul className="flex flex-col gap-1 empty:hidden">
                {live.data.rules
                  .filter((setting) => setting.rule === name)
                  .map((setting) => settingRow(form, setting))}
              </ul>
            </section>
          );
        })}
      </div>
      <p className="text-xs text-soft">
        Where several settings fit a server, the one with the more exact pattern wins. Thresholds compete only
        if they watch the same figure of the same tool.
      </p>
    </AlertsLayout>
  );
}
