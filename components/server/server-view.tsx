'use client';

import type { ReactNode } from 'react';
import type { ToolAdvice } from '@/lib/advice/advise-server';
import type { AlertList } from '@/lib/alerts/list-alerts';
import { isolate } from '@/lib/model/direction';
import type { Running } from '@/lib/store/live/running';
import type { ClientList } from '@/lib/views/clients/list-clients';
import type { ObjectiveList } from '@/lib/views/objectives/list-objectives';
import type { OverrideList } from '@/lib/views/overrides/list-overrides';
import type { Charts } from '@/lib/views/server/chart-server';
import type { ProbeReport } from '@/lib/views/server/describe-probe';
import type { ServerDetail } from '@/lib/views/server/describe-server';
import type { ErrorGroups as Errors } from '@/lib/views/server/group-errors';
import { AlertRows } from '../alerts/alert-list';
import { SLOW_POLL_MS, useLive } from '../api';
import { needsAttention, StatusBadge } from '../badges';
import { HistogramChart } from '../charts/histogram-chart';
import { LatencyChart } from '../charts/latency-chart';
import { LatencyHeatmap } from '../charts/latency-heatmap';
import { OutcomesChart } from '../charts/outcomes-chart';
import { Button } from '../controls';
import { ErrorGroups } from '../errors/error-groups';
import { compareHref, Link, serverApi, toQuery } from '../links';
import { ServerObjectives } from '../objectives/server-objectives';
import { OverridesPanel } from '../overrides/overrides-panel';
import { OwnerAndRunbook } from '../owners/ownership';
import { ProbePanel } from '../probes/probe-panel';
import { RangePicker } from '../range-picker';
import { Shell } from '../shell';
import { SyntheticNote } from '../synthetic-note';
import { RANGE_PARAMS, useNarrowing, useRange, useServerApi, useUrl } from '../use-url';
import { CircuitHistory } from './circuits';
import { Instances } from './instances';
import { JobKinds } from './job-kinds';
import { LiveWork } from './live-work';
import { ManageServer } from './manage-server';
import { MethodsTable } from './methods-table';
import { Narrowing } from './narrowing';
import { RetiredMark } from './retired';
import { ServerClients } from './server-clients';
import { Summary } from './summary';
import { ToolsTable } from './tools-table';

const PROBES_POLL_MS = 2_000;

interface Props {
  initial: {
    detail: ServerDetail;
    charts: Charts;
    probes: ProbeReport;
    advice: ToolAdvice[];
    running: Running;
    alerts: AlertList;
    objectives: ObjectiveList;
    errors: Errors;
    overrides: OverrideList;
    clients: ClientList;
  };
}

export function ServerView({ initial }: Props): ReactNode {
  const url = useUrl();
  const { name, environment } = initial.detail;
  const of = { server: name, environment };
  const api = useServerApi(of);
  const job = url.get('job');
  const only = useNarrowing();
  const feeds = {
    detail: useLive(api('', only), initial.detail),
    charts: useLive(api('/charts', { ...only, job }), initial.charts),
    probes: useLive(api('/probes'), initial.probes, PROBES_POLL_MS),
    alerts: useLive(`/api/v1/alerts${url.query(RANGE_PARAMS, of)}`, initial.alerts),
    running: useLive(`/api/v1/running${toQuery(of)}`, initial.running),
  };
  const { advice } = useLive(serverApi(of, '/advice'), { advice: initial.advice }, SLOW_POLL_MS).data;
  const errors = useLive(api('/errors', only), initial.errors, SLOW_POLL_MS).data;
  const clients = useLive(
    `/api/v1/clients${url.query(RANGE_PARAMS, of)}`,
    initial.clients,
    SLOW_POLL_MS,
  ).data;
  const detail = feeds.detail.data;
  const whole = { ...of, ...useRange(detail) };
  const scope = { ...whole, ...only };
  const known = {
    client: clients.clients.map((client) => client.name),
    version: detail.versions,
    instance: detail.instances.map(({ instance }) => instance),
  };
  const { alerts, now } = feeds.alerts.data;
  const isOnlyProbed = detail.lastSeenAt === null;
  const chartData = {
    alerts,
    charts: feeds.charts.data,
    circuitChanges: job ? [] : detail.circuitHistory,
    scope: job ? undefined : scope,
    syntheticUntil: detail.syntheticUntil,
  };

  return (
    <Shell feeds={Object.values(feeds)} section="servers">
      <div className="flex flex-wrap items-start justify-between gap-3">
        <div className="min-w-0 flex-1 basis-80">
          <div className="flex flex-wrap items-center gap-x-2 gap-y-1">
            <h1 className="text-xl font-semibold wrap-anywhere">{name}</h1>
            <StatusBadge kind={detail.status.kind} />
            <span className="tag truncate">{environment}</span>
            {detail.retired && <RetiredMark of={of} />}
            {detail.version && <span className="tag truncate">version {detail.version}</span>}
            {detail.versions.length > 1 && (
              <Link href={compareHref(of)} className="link py-1 text-xs">
                Compare versions
              </Link>
            )}
          </div>
          <p className={`mt-1 wrap-anywhere ${needsAttention(detail.status.kind) ? '' : 'text-soft'}`}>
            {isolate(detail.status.reason)}
          </p>
          <OwnerAndRunbook owner={detail.owner} runbook={detail.runbook} />
          <ServerObjectives of={of} initial={initial.objectives} />
        </div>
        <RangePicker frame={detail} />
      </div>
      {alerts.length > 0 && (
        <section aria-label="Alerts" className="panel max-h-96 overflow-y-auto">
          <AlertRows alerts={alerts} now={now} withServer={false} />
        </section>
      )}
      <LiveWork detail={detail} running={feeds.running.data} />
      {!isOnlyProbed && (
        <OverridesPanel of={of} initial={initial.overrides} tools={detail.tools.map((tool) => tool.name)} />
      )}
      <ProbePanel {...chartData} of={of} report={feeds.probes.data} isOnlyProbed={isOnlyProbed} />
      {isOnlyProbed && (
        <p className="text-soft">
          This server has never reported a call. Add the shim to it, or wrap it, to see its tools and their
          timeouts.
        </p>
      )}
      <div
        hidden={isOnlyProbed}
        aria-busy={feeds.detail.loading}
        className="flex flex-col gap-4 dim-while-busy"
      >
        <Narrowing known={known} />
        <Summary detail={detail} scope={scope} />
        <JobKinds detail={detail} advice={advice} />
        <ToolsTable detail={detail} advice={advice} />
      </div>
      {job && (
        <p className="-mb-2 wrap-anywhere">
          The charts show only the job <strong className="font-semibold">{job}</strong>.{' '}
          <Button onClick={() => url.set({ job: undefined })} className="link">
            Show the tools
          </Button>
        </p>
      )}
      <div
        hidden={isOnlyProbed}
        aria-busy={feeds.charts.loading}
        className="grid gap-4 dim-while-busy lg:grid-cols-2"
      >
        <OutcomesChart {...chartData} />
        <LatencyChart {...chartData} />
        <div className="col-span-full flex min-w-0 flex-col gap-4">
          <ErrorGroups errors={errors} scope={scope} />
          <ServerClients list={clients} scope={whole} isPageFiltered={Object.values(only).some(Boolean)} />
        </div>
        <LatencyHeatmap {...chartData} />
        <HistogramChart
          bins={feeds.charts.data.histogram}
          figures={job ? detail.jobs.find((own) => own.name === job) : detail}
          scope={chartData.scope}
        />
        <div className="col-span-full flex min-w-0 flex-col gap-4">
          <CircuitHistory {...detail} />
          <Instances {...detail} />
        </div>
      </div>
      <MethodsTable methods={detail.methods} scope={scope} />
      <ManageServer {...detail} hasProbe={feeds.probes.data.probe !== null} />
      <SyntheticNote until={[detail.syntheticUntil]} from={detail.from} />
    </Shell>
  );
}
