'use client';

import { type ReactNode, useState } from 'react';
import { DEFAULT_TUNING, RULE_LABELS, RULE_NAMES, type RuleName, type RuleSetting } from '@/lib/alerts/rules';
import type { RuleView } from '@/lib/alerts/settings/stored';
import type { ServerName } from '@/lib/model/names';
import { Action, request } from '../form';
import { useLive } from '../use-live';
import { AlertsFrame } from './frame';
import { describeReach } from './reach';
import { limitOf, METRIC_LABELS, percent, RuleDialog } from './rule-dialog';

const MEANINGS: Record<RuleName, string> = {
  timeout_spike: 'More calls or jobs time out, or are refused, dropped or lost, than chance explains.',
  error_spike: 'A tool or job fails far more often than it usually does.',
  circuit_open: 'A circuit is open on any instance.',
  stuck_calls: 'Several calls have made no progress for far longer than p99.',
  server_silent: 'The last instance of a long-lived server vanished or crashed.',
  latency_spike: 'Many calls or jobs take three times their usual p90, and at least 1 s more.',
  stalled_jobs: 'Jobs have stopped making progress.',
  threshold: 'A rate or a percentile passes a limit that you set, whatever is usual.',
};

function describe(setting: RuleSetting): string {
  if (setting.rule === 'threshold') {
    const { metric, tool, windowMinutes, minCalls, severity, enabled } = setting;
    return `${METRIC_LABELS[metric]}${tool ? ` of ${tool}` : ''} above ${limitOf(setting)} over ${windowMinutes} min and at least ${minCalls} calls, ${enabled ? severity : 'off'}`;
  }
  const { enabled, severity, minCount, minRate } = setting;
  const parts = [
    enabled !== undefined && (enabled ? 'on' : 'off'),
    severity,
    minCount && `at least ${minCount}`,
    minRate !== undefined && `at least ${percent(minRate)}`,
  ];
  return parts.filter(Boolean).join(', ') || 'unchanged';
}

export function RulesView({ initial }: { initial: { rules: RuleView[]; servers: ServerName[] } }): ReactNode {
  const live = useLive('/api/v1/rules', { rules: initial.rules }, 2_000);
  const [editing, setEditing] = useState<{ rule: RuleName; old?: RuleView }>();

  const settingRow = (setting: RuleView): ReactNode => (
    <li key={setting.id} className="flex flex-wrap items-center gap-2 rounded-md bg-page px-3 py-1.5">
      <span className="min-w-0 flex-1 basis-56 wrap-anywhere">
        On <span className="font-medium">{describeReach(setting)}</span>: {describe(setting)}
      </span>
      {setting.source === 'browser' ? (
        <>
          <button
            type="button"
            onClick={() => setEditing({ rule: setting.rule, old: setting })}
            className="button"
          >
            Edit
          </button>
          <Action work={() => request('DELETE', `/api/v1/rules/${setting.id}`)}>Remove</Action>
        </>
      ) : (
        <span className="tag">from the file</span>
      )}
    </li>
  );

  return (
    <AlertsFrame tab="Rules" heading="Rules" feeds={[live]}>
      <div className="panel">
        {RULE_NAMES.map((rule) => {
          const usual = rule === 'threshold' ? undefined : DEFAULT_TUNING[rule];
          return (
            <section
              key={rule}
              aria-label={RULE_LABELS[rule]}
              className="flex flex-col gap-2 border-t border-line px-3 py-2.5 first:border-t-0"
            >
              <div className="flex items-start gap-4">
                <div className="min-w-0 flex-1">
                  <h2 className="inline font-semibold">{RULE_LABELS[rule]}</h2>{' '}
                  {usual && (
                    <span className="ml-1 text-xs text-soft">
                      By default on, {usual.severity}
                      {usual.minRate > 0 && `, at least ${usual.minCount} and ${percent(usual.minRate)}`}
                    </span>
                  )}
                  <p className="text-soft">{MEANINGS[rule]}</p>
                </div>
                <button type="button" onClick={() => setEditing({ rule })} className="button">
                  {usual ? 'Tune…' : 'Add…'}
                </button>
              </div>
              <ul className="flex flex-col gap-1 empty:hidden">
                {live.data.rules.filter((setting) => setting.rule === rule).map(settingRow)}
              </ul>
            </section>
          );
        })}
      </div>
      <p className="text-xs text-soft">
        Where several settings fit a server, the one with the more exact pattern wins.
      </p>
      {editing && <RuleDialog {...editing} servers={initial.servers} onClose={() => setEditing(undefined)} />}
    </AlertsFrame>
  );
}
