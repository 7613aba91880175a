import type { ReactNode } from 'react';
import { isolate } from '@/lib/model/direction';
import { formatRate, plural } from '@/lib/model/format';
import type { ObjectiveDetail as Detail } from '@/lib/views/objectives/describe-objective';
import type { ObjectiveView } from '@/lib/views/objectives/list-objectives';
import { request, useLive } from '../api';
import { Timestamp } from '../clock';
import { ConfirmButton, DialogButton } from '../dialog';
import { useRuleLabels } from '../layout-context';
import { CallsLink, Link, serverApi } from '../links';
import { BurnDownChart } from './burn-down-chart';
import { ObjectiveDialog } from './objective-dialog';
import { BUDGET_POLL_MS } from './objectives-layout';

const FAILED = 'error,timeouts,disconnected,lost';

function Spenders({ incidents, badElsewhere, objective }: Detail): ReactNode {
  const ruleLabels = useRuleLabels();
  const spent = (bad: number): ReactNode => (
    <span className="shrink-0 text-right tabular-nums">
      {formatRate(bad / objective.allowed)}
      <span className="block text-xs text-soft">{plural(bad, 'call')}</span>
    </span>
  );
  if (objective.bad === 0) return <p className="text-soft">No call has been bad.</p>;
  return (
    <ul aria-label="What spent the budget" className="flex flex-col gap-2">
      {incidents.map(({ id, rule, summary, since, endedAt, bad }) => (
        <li key={id} className="flex justify-between gap-3">
          <div className="min-w-0 wrap-anywhere">
            <Link href={`/alerts/${id}`} className="name">
              {ruleLabels[rule]}
            </Link>{' '}
            <Timestamp at={since} className="text-xs text-soft" />{' '}
            {!endedAt && <span className="tag text-warn">firing</span>}
            <p className="text-xs text-soft">{isolate(summary)}</p>
          </div>
          {spent(bad)}
        </li>
      ))}
      {badElsewhere > 0 && (
        <li className="flex justify-between gap-3">
          {incidents.length > 0 ? 'Outside these incidents' : 'Outside any incident'} {spent(badElsewhere)}
        </li>
      )}
    </ul>
  );
}

export function ObjectiveDetail({ objective }: { objective: ObjectiveView }): ReactNode {
  const { server, environment, underMs, source, slow, bad, calls, allowed } = objective;
  const tool = objective.tool ?? undefined;
  const api = serverApi(objective, '/objective', { tool });
  const { data: detail, failure } = useLive<Detail | null>(api, null, BUDGET_POLL_MS);
  const recent = { server, environment, tool, range: '7d' };
  return (
    <div className="flex flex-col gap-3">
      {calls === 0 ? (
        <p className="text-soft">
          {tool ? `No tool named ${tool} has` : 'The server has not'} been called in these days.
        </p>
      ) : !detail?.points.length ? (
        <p className="flex h-58 items-center justify-center text-soft">{failure ?? 'Loading…'}</p>
      ) : (
        <div className="grid gap-x-6 gap-y-3 lg:grid-cols-[3fr_2fr]">
          <div className="min-w-0">
            <h2 className="text-xs font-medium text-soft">
              What is left of a budget of {plural(Math.floor(allowed), 'bad call')}. Incidents are shaded
            </h2>
            <BurnDownChart {...detail} />
          </div>
          <div className="min-w-0">
            <h2 className="mb-2 text-xs font-medium text-soft">What spent it, in shares of the budget</h2>
            <Spenders {...detail} />
          </div>
        </div>
      )}
      <div className="flex flex-wrap items-center gap-2">
        {bad > slow && (
          <CallsLink filter={{ ...recent, outcome: FAILED }} className="button">
            Failed calls of 7 days
          </CallsLink>
        )}
        {slow > 0 && (
          <CallsLink filter={{ ...recent, outcome: 'ok', minMs: String(underMs) }} className="button">
            Slow calls of 7 days
          </CallsLink>
        )}
        <DialogButton label={source === 'file' ? 'Override…' : 'Edit…'}>
          <ObjectiveDialog of={objective} old={objective} />
        </DialogButton>
        {source === 'file' ? (
          <span className="tag">from the file</span>
        ) : (
          <ConfirmButton
            verb="Remove"
            subject={`this objective of ${server} in ${environment}`}
            action={() => request('DELETE', api)}
          >
            Its calls stay, so setting it again brings its budget back. If the configuration file has one,
            that applies again.
          </ConfirmButton>
        )}
      </div>
    </div>
  );
}
