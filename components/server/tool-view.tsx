'use client';

import Link from 'next/link';
import type { ReactNode } from 'react';
import type { ToolAdvice } from '@/lib/advice/advise-server';
import type { AlertList } from '@/lib/alerts/list-alerts';
import { formatDuration } from '@/lib/model/format';
import type { Running } from '@/lib/store/live/running';
import type { CallList } from '@/lib/views/calls/list-calls';
import type { Charts } from '@/lib/views/server/chart-server';
import type { ToolDetail } from '@/lib/views/server/describe-tool';
import { CallsTable } from '../calls/calls-table';
import { HistogramChart } from '../charts/histogram-chart';
import { LatencyChart } from '../charts/latency-chart';
import { OutcomesChart } from '../charts/outcomes-chart';
import { callsHref, serverHref } from '../links';
import { RangePicker } from '../range-picker';
import { Section } from '../section';
import { Shell } from '../shell';
import { SyntheticNote } from '../synthetic-note';
import { AdviceDetail } from '../tuning/detail';
import { PROGRESS_POLL_MS, SLOW_POLL_MS, useLive } from '../use-live';
import { RANGE_PARAMS, useRange, useUrl } from '../use-url';
import { Circuits } from './circuits';
import { RunningCalls } from './running-calls';
import { Summary } from './summary';

interface Props {
  initial: {
    detail: ToolDetail;
    charts: Charts;
    running: Running;
    alerts: AlertList;
    bad: CallList;
    advice: ToolAdvice | undefined;
  };
}

export function ToolView({ initial }: Props): ReactNode {
  const url = useUrl();
  const { name: tool, server, environment } = initial.detail;
  const api = `/api/v1/servers/${encodeURIComponent(server)}`;
  const of = { server, environment };
  const feeds = {
    detail: useLive(
      `${api}/tools/${encodeURIComponent(tool)}${url.query(RANGE_PARAMS, { environment })}`,
      initial.detail,
    ),
    charts: useLive(`${api}/charts${url.query(RANGE_PARAMS, { environment, tool })}`, initial.charts),
    running: useLive(`/api/v1/running${url.query([], of)}`, initial.running, PROGRESS_POLL_MS),
  };
  const { alerts } = useLive(
    `/api/v1/alerts${url.query(RANGE_PARAMS, of)}`,
    initial.alerts,
    SLOW_POLL_MS,
  ).data;
  const badQuery = url.query(RANGE_PARAMS, { ...of, tool, outcome: 'bad', limit: '5' });
  const bad = useLive(`/api/v1/calls${badQuery}`, initial.bad, SLOW_POLL_MS).data.calls;
  const detail = feeds.detail.data;
  const range = useRange(detail);
  const scope = { ...of, tool, ...range };
  const { syntheticUntil } = detail;
  const timeline = {
    alerts,
    scope,
    syntheticUntil,
    charts: feeds.charts.data,
    circuitChanges: detail.circuitHistory,
  };
  const running = feeds.running.data;
  const isOwn = (call: { tool: string }): boolean => call.tool === tool;

  return (
    <Shell feeds={Object.values(feeds)} section="servers">
      <div className="flex flex-wrap items-start justify-between gap-3">
        <div className="flex min-w-0 flex-1 basis-80 flex-wrap items-center gap-x-2 gap-y-1">
          <h1 className="text-xl font-semibold wrap-anywhere">
            <Link href={serverHref(of, range)} prefetch={false} className="name">
              {server}
            </Link>{' '}
            · {tool}
          </h1>
          <span className="tag truncate">{environment}</span>
          {detail.wait && <span className="tag">wait tool</span>}
          {detail.limitMs !== null && <span className="tag">limit {formatDuration(detail.limitMs)}</span>}
        </div>
        <RangePicker frame={detail} />
      </div>
      <div
        aria-busy={feeds.detail.loading}
        className="grid gap-4 transition-opacity aria-busy:opacity-50 lg:grid-cols-2"
      >
        <div className="col-span-full min-w-0">
          <Summary detail={detail} scope={scope} />
        </div>
        <OutcomesChart {...timeline} />
        <LatencyChart {...timeline} />
      </div>
      {bad.length > 0 && (
        <Section
          title="Latest bad calls"
          aside={
            <Link href={callsHref({ ...scope, outcome: 'bad' })} prefetch={false} className="link">
              See all
            </Link>
          }
        >
          <CallsTable calls={bad} />
        </Section>
      )}
      <div className="grid gap-4 lg:grid-cols-3">
        <HistogramChart bins={feeds.charts.data.histogram} figures={detail} scope={scope} />
        <RunningCalls
          running={{
            ...running,
            calls: running.calls.filter(isOwn),
            overruns: running.overruns.filter(isOwn),
          }}
          reports={detail.liveInstances > 0}
        />
        <Circuits detail={detail} />
      </div>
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
