import type { ReactNode } from 'react';
import type { AlertView } from '@/lib/alerts/list-alerts';
import { isCutShort, RESOLUTION_WORDS } from '@/lib/alerts/state/resolution';
import { byWhom } from '@/lib/model/actor';
import { isolate } from '@/lib/model/direction';
import { formatAge } from '@/lib/model/format';
import { request } from '../api';
import { Badge } from '../badges';
import { TimeNote, Timestamp } from '../clock';
import { ConfirmButton, DialogButton } from '../dialog';
import { useServerWords } from '../environments';
import { ActionButton } from '../form';
import { useRuleLabels } from '../layout-context';
import { Link } from '../links';
import { OwnerAndRunbook } from '../owners/ownership';
import { useStableOrder } from '../use-stable-order';
import { SilenceDialog } from './silence-dialog';

export function AlertBadge(alert: AlertView): ReactNode {
  const { state, severity } = alert;
  if (state === 'resolved') return <Badge tone="quiet">{isCutShort(alert) ? 'Closed' : 'Resolved'}</Badge>;
  return severity === 'critical' ? <Badge tone="bad">Critical</Badge> : <Badge tone="warn">Warning</Badge>;
}

export function AlertDetails({ alert, now }: { alert: AlertView; now: string }): ReactNode {
  const { since, resolvedAt, endedAt, acknowledgedAt, silencedUntil, channels, version } = alert;
  const length = formatAge(Date.parse(endedAt ?? now) - Date.parse(since));
  return (
    <p className="text-xs text-soft">
      Since <Timestamp at={since} seconds />, for {length}
      {version && ` · version ${version}`}
      <TimeNote
        label={`${RESOLUTION_WORDS[alert.resolution ?? 'recovered']}${alert.resolvedBy ? ` (${alert.resolvedBy})` : ''} at`}
        at={resolvedAt}
      />
      <TimeNote label={`acknowledged${byWhom(alert.acknowledgedBy)} at`} at={acknowledgedAt} />
      <TimeNote label={`silenced${byWhom(alert.silencedBy)} until`} at={silencedUntil} />
      {alert.groupId && ' · one of several that failed together'}
      {!resolvedAt &&
        !silencedUntil &&
        (channels.length > 0 ? ` · goes to ${channels.join(', ')}` : ' · goes to no channel')}
    </p>
  );
}

function AllFindings({ findings, summary }: AlertView): ReactNode {
  const ruleLabels = useRuleLabels();
  if (findings.every((finding) => finding.summary === summary)) return null;
  return (
    <details className="text-xs">
      <summary className="w-fit py-1 text-link">All the evidence</summary>
      <ul className="flex flex-col gap-1 border-l border-line pl-3">
        {findings.map((finding, at) => (
          <li key={at}>
            <span className="text-soft">
              <Timestamp at={finding.firedAt} seconds /> {ruleLabels[finding.rule]}
              {finding.clearedAt && ', cleared'} ·
            </span>{' '}
            {isolate(finding.summary)}
          </li>
        ))}
      </ul>
    </details>
  );
}

export function AlertActions({ alert }: { alert: AlertView }): ReactNode {
  const wordsFor = useServerWords();
  const post = (what: string): Promise<unknown> => request('POST', `/api/v1/alerts/${alert.id}/${what}`);
  return (
    <div className="flex flex-wrap gap-2 empty:hidden max-sm:w-full max-sm:[&>button]:flex-1">
      {!alert.acknowledgedAt && (
        <ActionButton needs="responder" className="button primary" action={() => post('acknowledge')}>
          Acknowledge
        </ActionButton>
      )}
      <DialogButton needs="responder" label="Silence…">
        <SilenceDialog
          environment={alert.environment}
          {...(alert.standsFor ? { server: '*', rule: 'fleet_silent' } : { server: alert.server })}
        />
      </DialogButton>
      <ConfirmButton
        needs="responder"
        verb="Resolve"
        subject={`the alert on ${wordsFor(alert)} by hand`}
        action={() => post('resolve')}
      >
        An alert resolves by itself once calls have been healthy for a while. Do it by hand for a server that
        is gone for good, or whose new level is normal. If the trouble goes on, it fires again.
      </ConfirmButton>
    </div>
  );
}

type ListProps = { alerts: AlertView[]; now: string; withServer: boolean };

export function AlertRows({ alerts, now, withServer }: ListProps): ReactNode {
  const ruleLabels = useRuleLabels();
  const [rows, holdOrder] = useStableOrder(alerts, (alert) => alert.id);
  return (
    <ul {...holdOrder}>
      {rows.map((alert) => {
        const { id, state, server, environment, rules, summary, cause } = alert;
        return (
          <li key={id} className="flex flex-wrap items-start gap-x-4 gap-y-2 list-row">
            <div className="flex min-w-0 flex-1 basis-80 flex-col gap-0.5 wrap-anywhere">
              <div className="flex flex-wrap items-center gap-x-2 gap-y-1">
                <AlertBadge {...alert} />
                <Link href={`/alerts/${id}`} className="name">
                  {withServer && `${server}: `}
                  {rules.map((rule) => ruleLabels[rule]).join(', ')}
                </Link>
                {withServer && <span className="tag">{environment}</span>}
              </div>
              <p className={state === 'resolved' ? 'text-soft' : undefined}>{isolate(summary)}</p>
              {cause && (
                <p className={state === 'resolved' ? 'text-soft' : 'font-medium'}>{isolate(cause)}</p>
              )}
              {withServer && state === 'firing' && (
                <OwnerAndRunbook owner={alert.owner} runbook={alert.runbook} />
              )}
              <AlertDetails alert={alert} now={now} />
              <AllFindings {...alert} />
            </div>
            {state === 'firing' && <AlertActions alert={alert} />}
          </li>
        );
      })}
    </ul>
  );
}
