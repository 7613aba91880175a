import Link from 'next/link';
import { type ReactNode, useState } from 'react';
import type { AlertView } from '@/lib/alerts/list-alerts';
import { formatAge } from '@/lib/model/format';
import { Moment } from '../clock';
import { Action, FormDialog, request } from '../form';
import { Badge } from '../status';
import { useStillOrder } from '../use-still-order';
import { useRuleLabels } from './rule-labels';
import { SilenceDialog } from './silence-dialog';

export function AlertBadge({ state, severity }: AlertView): ReactNode {
  return (
    <Badge tone={state === 'resolved' ? 'quiet' : severity === 'critical' ? 'bad' : 'warn'}>
      {state === 'resolved' ? 'Resolved' : severity === 'critical' ? 'Critical' : 'Warning'}
    </Badge>
  );
}

export function AlertDetails({ alert, now }: { alert: AlertView; now: string }): ReactNode {
  const { since, resolvedAt, endedAt, acknowledgedAt, silencedUntil, channels, version } = alert;
  const length = formatAge(Date.parse(endedAt ?? now) - Date.parse(since));
  return (
    <p className="text-xs text-soft">
      Since <Moment at={since} seconds />, for {length}
      {version && ` · version ${version}`}
      {resolvedAt && (
        <>
          {' '}
          · resolved {alert.resolvedByHand && 'by hand '}at <Moment at={resolvedAt} />
        </>
      )}
      {acknowledgedAt && (
        <>
          {' '}
          · acknowledged at <Moment at={acknowledgedAt} />
        </>
      )}
      {silencedUntil && (
        <>
          {' '}
          · silenced until <Moment at={silencedUntil} />
        </>
      )}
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
              <Moment at={finding.firedAt} seconds /> {ruleLabels[finding.rule]}
              {finding.clearedAt && ', cleared'} ·
            </span>{' '}
            {finding.summary}
          </li>
        ))}
      </ul>
    </details>
  );
}

export function Actions({ alert }: { alert: AlertView }): ReactNode {
  const [open, setOpen] = useState<'silence' | 'resolve'>();
  const close = (): void => setOpen(undefined);
  const post = (what: string): Promise<unknown> => request('POST', `/api/v1/alerts/${alert.id}/${what}`);
  return (
    <div className="flex flex-wrap gap-2 max-sm:w-full max-sm:[&>button]:flex-1">
      {!alert.acknowledgedAt && (
        <Action primary work={() => post('acknowledge')}>
          Acknowledge
        </Action>
      )}
      <button type="button" onClick={() => setOpen('silence')} className="button">
        Silence…
      </button>
      <button type="button" onClick={() => setOpen('resolve')} className="button">
        Resolve…
      </button>
      {open === 'silence' && (
        <SilenceDialog server={alert.server} environment={alert.environment} onClose={close} />
      )}
      {open === 'resolve' && (
        <FormDialog
          title={`Resolve the alert on ${alert.server} by hand?`}
          submit="Resolve"
          onClose={close}
          onSubmit={() => post('resolve')}
        >
          <p className="col-span-full">
            An alert resolves by itself once calls have been healthy for a while. Do it by hand for a server
            that is gone for good, or whose new level is normal. If the trouble goes on, it fires again.
          </p>
        </FormDialog>
      )}
    </div>
  );
}

export function Alerts({
  alerts,
  now,
  withServer,
}: {
  alerts: AlertView[];
  now: string;
  withServer: boolean;
}): ReactNode {
  const ruleLabels = useRuleLabels();
  const [rows, holdStill] = useStillOrder(alerts, (alert) => alert.id);
  return (
    <ul {...holdStill}>
      {rows.map((alert) => {
        const { id, state, server, environment, rules, summary } = alert;
        return (
          <li
            key={id}
            className="flex flex-wrap items-start gap-x-4 gap-y-2 border-t border-line px-3 py-2.5 first:border-t-0"
          >
            <div className="flex min-w-0 flex-1 basis-80 flex-col gap-0.5 wrap-anywhere">
              <div className="flex flex-wrap items-center gap-x-2 gap-y-1">
                <AlertBadge {...alert} />
                <Link href={`/alerts/${id}`} prefetch={false} className="name">
                  {withServer && `${server}: `}
                  {rules.map((rule) => ruleLabels[rule]).join(', ')}
                </Link>
                {withServer && <span className="tag">{environment}</span>}
              </div>
              <p className={state === 'resolved' ? 'text-soft' : undefined}>{summary}</p>
              <AlertDetails alert={alert} now={now} />
              <AllFindings {...alert} />
            </div>
            {state === 'firing' && <Actions alert={alert} />}
          </li>
        );
      })}
    </ul>
  );
}
