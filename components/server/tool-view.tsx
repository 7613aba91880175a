'use client';

import type { ReactNode } from 'react';
import type { ToolAdvice } from '@/lib/advice/advise-server';
import type { AlertList } from '@/lib/alerts/list-alerts';
import { formatDuration } from '@/lib/model/format';
import type { Running } from '@/lib/store/live/running';
import type { CallList } from '@/lib/views/calls/list-calls';
import type { OverrideList } from '@/lib/views/overrides/list-overrides';
import type { Charts } from '@/lib/views/server/chart-server';
import type { ToolDetail } from '@/lib/views/server/describe-tool';
import type { ErrorGroups as Errors } from '@/lib/views/server/group-errors';
import { AlertRows } from '../alerts/alert-list';
import { SLOW_POLL_MS, useLive } from '../api';
import { CallsTable } from '../calls/calls-table';
import { HistogramChart } from '../charts/histogram-chart';
import { LatencyChart } from '../charts/latency-chart';
import { LatencyHeatmap } from '../charts/latency-heatmap';
import { OutcomesChart } from '../charts/outcomes-chart';
import { ErrorGroups } from '../errors/error-groups';
import { CallsLink, ServerLink, toQuery } from '../links';
import { OverridesPanel } from '../overrides/overrides-panel';
import { RangePicker } from '../range-picker';
import { Section } from '../section';
import { Shell } from '../shell';
import { SyntheticNote } from '../synthetic-note';
import { AdviceDetail } from '../tuning/detail';
import { RANGE_PARAMS, useNarrowing, useRange, useServerApi, useUrl } from '../use-url';
import { CircuitHistory } from './circuits';
import { LiveWork } from './live-work';
import { Narrowing } from './narrowing';
import { Summary } from './summary';

interface Props {
  initial: {
    detail: ToolDetail;
    charts: Charts;
    running: Running;
    alerts: AlertList;
    bad: CallList;
    errors: Errors;
    overrides: OverrideList;
    advice: ToolAdvice | undefined;
  };
}

export function ToolView({ initial }: Props): ReactNode {
  const url = useUrl();
  const { name: tool, server, environment } = initial.detail;
  const of = { server, environment };
  const api = useServerApi(of);
  const only = useNarrowing();
  const feeds = {
    detail: useLive(api(`/tools/${encodeURIComponent(tool)}`, only), initial.detail),
    charts: useLive(api('/charts', { ...only, tool }), initial.charts),
    running: useLive(`/api/v1/running${toQuery(of)}`, initial.running),
  };
  const alertsUrl = `/api/v1/alerts${url.query(RANGE_PARAMS, of)}`;
  const { alerts, now } = useLive(alertsUrl, initial.alerts).data;
  const firing = alerts.filter(
    ({ state, findings }) => state === 'firing' && findings.some((one) => one.tool === tool),
  );
  const badQuery = url.query(RANGE_PARAMS, { ...of, ...only, tool, outcome: 'bad', limit: '5' });
  const bad = useLive(`/api/v1/calls${badQuery}`, initial.bad, SLOW_POLL_MS).data.calls;
  const errors = useLive(api('/errors', { ...only, tool }), initial.errors, SLOW_POLL_MS).data;
  const detail = feeds.detail.data;
  const range = useRange(detail);
  const scope = { ...of, ...only, tool, ...range };
  const { syntheticUntil, circuitHistory: circuitChanges } = detail;
  const chartData = { alerts, scope, syntheticUntil, circuitChanges, charts: feeds.charts.data };
  const running = feeds.running.data;
  const isOwn = (call: { tool: string }): boolean => call.tool === tool;

  return (
    <Shell feeds={Object.values(feeds)} section="servers">
      <div className="flex flex-wrap items-start justify-between gap-3">
        <div className="flex min-w-0 flex-1 basis-80 flex-wrap items-center gap-x-2 gap-y-1">
          <h1 className="text-xl font-semibold wrap-anywhere">
            <ServerLink of={of} range={range} /> · {tool}
          </h1>
          <span className="tag truncate">{environment}</span>
          {detail.wait && <span className="tag">wait tool</span>}
          {detail.limitMs !== null && <span className="tag">limit {formatDuration(detail.limitMs)}</span>}
        </div>
        <RangePicker frame={detail} />
      </div>
      {firing.length > 0 && (
        <section aria-label="Alerts" className="panel">
          <AlertRows alerts={firing} now={now} withServer={false} />
        </section>
      )}
      <LiveWork
        detail={detail}
        running={{
          calls: running.calls.filter(isOwn),
          overruns: running.overruns.filter(isOwn),
          unlisted: 0,
        }}
        isPart={running.unlisted > 0}
      />
      <OverridesPanel of={of} initial={initial.overrides} tool={tool} onlyOwn />
      <Narrowing known={{}} />
      <div aria-busy={feeds.detail.loading} className="grid gap-4 dim-while-busy lg:grid-cols-2">
        <div className="col-span-full min-w-0">
          <Summary detail={detail} scope={scope} />
        </div>
        <OutcomesChart {...chartData} />
        <LatencyChart {...chartData} />
        <LatencyHeatmap {...chartData} />
        <HistogramChart bins={feeds.charts.data.histogram} figures={detail} scope={scope} />
      </div>
      <ErrorGroups errors={errors} scope={scope} />
      {bad.length > 0 && (
        <Section
          title="Latest bad calls"
          aside={<CallsLink filter={{ ...scope, outcome: 'bad' }}>See all</CallsLink>}
        >
          <CallsTable calls={bad} />
        </Section>
      )}
      <CircuitHistory {...detail} />
      {initial.advice && (
        <Section title="Timeout advice">
          <div className="px-3 pt-1 pb-3">
            <AdviceDetail initial={initial.advice} now={initial.detail.now} />
          </div>
        </Section>
      )}
      <SyntheticNote until={[syntheticUntil]} from={detail.from} />
    </Shell>
  );
}
