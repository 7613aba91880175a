'use client';

import type { ReactNode } from 'react';
import { isolate } from '@/lib/model/direction';
import { formatCount } from '@/lib/model/format';
import { deployInWords } from '@/lib/views/incident/deploy-words';
import type { Incident } from '@/lib/views/incident/describe-incident';
import type { OverrideList } from '@/lib/views/overrides/list-overrides';
import { AlertActions, AlertBadge, AlertDetails } from '../alerts/alert-list';
import { SLOW_POLL_MS, useLive } from '../api';
import { CallsTable } from '../calls/calls-table';
import { LatencyChart } from '../charts/latency-chart';
import { OutcomesChart } from '../charts/outcomes-chart';
import { ErrorGroups } from '../errors/error-groups';
import { useRuleLabels } from '../layout-context';
import { CallsLink, compareHref, Link, type Params, serverHref } from '../links';
import { OverridesPanel } from '../overrides/overrides-panel';
import { OwnerAndRunbook } from '../owners/ownership';
import { Section } from '../section';
import { Shell } from '../shell';
import { CopyButton } from '../snippet';
import { Breakdown } from './breakdown';
import { Events } from './events';
import { HurtClients } from './hurt-clients';
import { Periods } from './periods';

function Conclusion({ incident, bad }: { incident: Incident; bad: Params | undefined }): ReactNode {
  const { alert, suspects, deploy, during, noun, examples, markdown, stuck = 0 } = incident;
  const [suspect, ...others] = suspects;
  const suspectFilter = suspect && { [suspect.dimension]: suspect.value };
  const candidate = suspect?.dimension === 'version' ? suspect.value : deploy?.version;
  // Skip a suspect that covers the same calls as the first, as a version's only instance does.
  const other = others.find(({ calls }) => calls !== suspect?.calls);
  const more = [deployInWords(incident), other && `Also, ${other.sentence}`].filter(Boolean);
  return (
    <section aria-label="Cause" className="panel flex flex-col gap-3 p-3 wrap-anywhere sm:p-4">
      <div>
        <p className="text-lg leading-snug font-semibold">{isolate(incident.verdict)}.</p>
        {more.length > 0 && <p className="mt-1">{isolate(more.join('. '))}.</p>}
        {incident.hurt && <HurtClients hurt={incident.hurt} bad={bad} />}
        {incident.sampled && suspect && (
          <p className="mt-1 text-soft">These shares are from a sample. The tables count every call.</p>
        )}
        {stuck > 0 && (
          <p className="mt-1 text-soft">
            Still running: {formatCount(stuck)}. The server’s page lists those, and the links here only calls
            that have ended.
          </p>
        )}
        {!bad && (
          <p className="mt-1 text-soft">
            The single calls have expired. This is what was noted while they were there.
          </p>
        )}
      </div>
      <div className="flex flex-wrap gap-2 max-sm:*:grow">
        {bad && examples.length > 0 && (
          <CallsLink filter={{ ...bad, ...suspectFilter }} className="button">
            See these {noun}
          </CallsLink>
        )}
        {bad && candidate && (
          <Link href={compareHref(alert, { candidate })} className="button">
            Compare versions
          </Link>
        )}
        <Link
          href={serverHref(alert, alert.endedAt ? { from: during.from, to: during.to } : {})}
          className="button"
        >
          Open the server
        </Link>
        <CopyButton text={markdown}>Copy as Markdown</CopyButton>
      </div>
    </section>
  );
}

export function IncidentView({
  initial,
  overrides,
}: {
  initial: Incident;
  overrides?: OverrideList;
}): ReactNode {
  const live = useLive(`/api/v1/alerts/${initial.alert.id}`, initial, SLOW_POLL_MS);
  const ruleLabels = useRuleLabels();
  const incident = live.data;
  const { alert, now, during, before, examples, charts, chartsOf, callsKept } = incident;
  const { server, environment } = alert;
  const { method, tool } = incident.symptom;
  const scope = callsKept ? { server, environment, method, tool } : undefined;
  const bad = scope && incident.badCalls;
  const chartData = {
    charts,
    alerts: [alert],
    circuitChanges: [],
    syntheticUntil: null,
    // No list holds the jobs of a chart's step.
    scope:
      scope && chartsOf?.kind !== 'job'
        ? { ...scope, method: chartsOf?.name, from: charts.from, to: charts.to }
        : undefined,
    zoomHref: (range: Params) => serverHref(alert, range),
  };
  return (
    <Shell feeds={[live]} section="alerts" environment={alert.environment} except={alert.id}>
      <section aria-label="Alert" className="flex flex-wrap items-start gap-x-4 gap-y-3">
        <div className="flex min-w-0 flex-1 basis-80 flex-col gap-1 wrap-anywhere">
          <div className="flex flex-wrap items-center gap-x-2 gap-y-1">
            <h1 className="text-xl font-semibold">
              {server}: {alert.rules.map((rule) => ruleLabels[rule]?.toLowerCase()).join(', ')}
            </h1>
            <AlertBadge {...alert} />
            <span className="tag truncate">{environment}</span>
          </div>
          <p>{isolate(incident.headline)}</p>
          {incident.headline !== alert.summary && (
            <p className="text-xs text-soft">The rule’s own reading: {isolate(alert.summary)}</p>
          )}
          <OwnerAndRunbook owner={alert.owner} runbook={alert.runbook} />
          <AlertDetails alert={alert} now={now} />
        </div>
        {alert.state === 'firing' && <AlertActions alert={alert} />}
      </section>
      {chartsOf && (
        <p className="text-soft">
          The charts count <span className="name">{chartsOf.name}</span>{' '}
          {chartsOf.kind === 'job' ? 'jobs as they end' : 'requests'}, and not tool calls.
        </p>
      )}
      <div className="grid gap-4 lg:grid-cols-2">
        <OutcomesChart {...chartData} />
        <LatencyChart {...chartData} />
      </div>
      <Conclusion incident={incident} bad={bad} />
      {overrides && (
        <OverridesPanel
          of={{ server, environment }}
          initial={overrides}
          from={initial.alert.since}
          tool={alert.tool}
          tools={incident.breakdown.tool.flatMap(({ value }) => value ?? [])}
          proposal={incident.proposal}
        />
      )}
      <Periods periods={{ During: during, Before: before }} of={method ?? tool} scope={scope} />
      {incident.errors && incident.errors.groups.length > 0 && (
        <ErrorGroups
          errors={incident.errors}
          scope={scope && { ...scope, from: incident.errors.from, to: incident.errors.to }}
        />
      )}
      <div className={`grid items-start gap-4 ${incident.bad > 0 ? 'lg:grid-cols-2' : ''}`}>
        {incident.bad > 0 && <Breakdown incident={incident} scope={bad} />}
        <Events alertId={alert.id} events={incident.timeline} />
      </div>
      {examples.length > 0 && (
        <Section title="Example calls">
          <CallsTable calls={examples} expired={!callsKept} />
        </Section>
      )}
    </Shell>
  );
}
