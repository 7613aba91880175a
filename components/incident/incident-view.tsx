'use client';

import type { ReactNode } from 'react';
import { deployInWords } from '@/lib/views/incident/deploy-words';
import type { Incident } from '@/lib/views/incident/describe-incident';
import { AlertActions, AlertBadge, AlertDetails } from '../alerts/alert-list';
import { SLOW_POLL_MS, useLive } from '../api';
import { CallsTable } from '../calls/calls-table';
import { LatencyChart } from '../charts/latency-chart';
import { OutcomesChart } from '../charts/outcomes-chart';
import { TIMED_OUTCOMES } from '../figures';
import { useRuleLabels } from '../layout-context';
import { CallsLink, compareHref, Link, type Params, serverHref } from '../links';
import { Section } from '../section';
import { Shell } from '../shell';
import { CopyButton } from '../snippet';
import { Breakdown } from './breakdown';
import { Events } from './events';
import { Periods } from './periods';

/** The Calls page cannot filter by "failed or slow", so this picks whichever covers more calls. */
function badFilter({ symptom, during, bad }: Incident): Params {
  const outcomes = symptom.outcomes.filter((outcome) => during.outcomes[outcome] > 0);
  const failed = outcomes.reduce((sum, outcome) => sum + during.outcomes[outcome], 0);
  return symptom.slowMs !== null && failed < bad / 2
    ? { outcome: TIMED_OUTCOMES, minMs: String(symptom.slowMs) }
    : { outcome: outcomes.join() || 'bad' };
}

function Conclusion({ incident, bad }: { incident: Incident; bad: Params | undefined }): ReactNode {
  const { alert, suspects, deploy, during, noun, examples, markdown } = incident;
  const [suspect, ...others] = suspects;
  const suspectFilter = suspect && { [suspect.dimension]: suspect.value };
  const candidate = suspect?.dimension === 'version' ? suspect.value : deploy?.version;
  // Skip a suspect that covers the same calls as the first, as a version's only instance does.
  const other = others.find(({ calls }) => calls !== suspect?.calls);
  const more = [deployInWords(incident), other && `Also, ${other.sentence}`].filter(Boolean);
  return (
    <section aria-label="Cause" className="panel flex flex-col gap-3 p-3 wrap-anywhere sm:p-4">
      <div>
        <p className="text-lg leading-snug font-semibold">{incident.verdict}.</p>
        {more.length > 0 && <p className="mt-1">{more.join('. ')}.</p>}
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

export function IncidentView({ initial }: { initial: Incident }): ReactNode {
  const live = useLive(`/api/v1/alerts/${initial.alert.id}`, initial, SLOW_POLL_MS);
  const ruleLabels = useRuleLabels();
  const incident = live.data;
  const { alert, now, during, before, examples, charts, callsKept } = incident;
  const { server, environment } = alert;
  const scope = callsKept ? { server, environment, method: incident.symptom.method } : undefined;
  const bad = scope && { ...scope, from: during.from, to: during.to, ...badFilter(incident) };
  const chartData = {
    charts,
    alerts: [alert],
    circuitChanges: [],
    syntheticUntil: null,
    scope: scope && { server, environment, from: charts.from, to: charts.to },
    zoomHref: (range: Params) => serverHref(alert, range),
  };
  return (
    <Shell feeds={[live]} section="alerts" except={alert.id}>
      <section aria-label="Alert" className="flex flex-wrap items-start gap-x-4 gap-y-3">
        <div className="flex min-w-0 flex-1 basis-80 flex-col gap-1 wrap-anywhere">
          <div className="flex flex-wrap items-center gap-x-2 gap-y-1">
            <h1 className="text-xl font-semibold">
              {server}: {alert.rules.map((rule) => ruleLabels[rule]?.toLowerCase()).join(', ')}
            </h1>
            <AlertBadge {...alert} />
            <span className="tag truncate">{environment}</span>
          </div>
          <p>{alert.summary}</p>
          <AlertDetails alert={alert} now={now} />
        </div>
        {alert.state === 'firing' && <AlertActions alert={alert} />}
      </section>
      <Conclusion incident={incident} bad={bad} />
      <Periods periods={{ During: during, Before: before }} scope={scope} />
      <div className="grid gap-4 lg:grid-cols-2">
        {incident.calls > 0 && <Breakdown incident={incident} scope={bad} />}
        <Events events={incident.timeline} />
      </div>
      {examples.length > 0 && (
        <Section title="Example calls">
          <CallsTable calls={examples} expired={!callsKept} />
        </Section>
      )}
      <div className="grid gap-4 lg:grid-cols-2">
        <OutcomesChart {...chartData} />
        <LatencyChart {...chartData} />
      </div>
    </Shell>
  );
}
