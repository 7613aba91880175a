'use client';

import type { ReactNode } from 'react';
import { formatDuration, plural } from '@/lib/model/format';
import { iso, MINUTE } from '@/lib/model/time';
import type { Place } from '@/lib/model/place';
import type { CallDetail, Side } from '@/lib/views/calls/describe-call';
import { costInWords } from '@/lib/views/calls/trace-words';
import { SLOW_POLL_MS, useLive } from '../api';
import { Timestamp } from '../clock';
import { callsHref, CallsLink, Link, ServerLink, toolHref } from '../links';
import { ENDINGS, OutcomeMark } from '../outcomes';
import { describeProgress } from '../progress';
import { Section } from '../section';
import { Shell } from '../shell';
import { Waterfall, type WaterfallRow } from './waterfall';

const AROUND_MS = 15 * MINUTE;

const SIDES: Record<Side['side'], string> = {
  caller: 'Caller',
  proxy: 'Wrapper or gateway',
  server: 'Server',
  handler: 'Handler, which worked on',
};

/** Returns phrases such as "waited 4 s for the caller". */
const pausesOf = ({ callerWaitMs, frozenMs }: Side | CallDetail): string[] => [
  ...(callerWaitMs > 0 ? [`waited ${formatDuration(callerWaitMs)} for the caller`] : []),
  ...(frozenMs > 0 ? [`was frozen for ${formatDuration(frozenMs)}`] : []),
];

function waterfallRowOf(row: Side): WaterfallRow {
  const { side, outcome, startedAt, durationMs, limitMs, instance } = row;
  const limit = limitMs !== null && `limit ${formatDuration(limitMs)}`;
  const note = [...pausesOf(row), limit, instance].filter(Boolean).join(' · ');
  const pausedMs = Math.min(durationMs, row.callerWaitMs + row.frozenMs);
  return {
    name: SIDES[side],
    note,
    outcome,
    start: Date.parse(startedAt),
    durationMs: durationMs - pausedMs,
    pausedMs,
  };
}

/** After a pause, a call also counts as cancelled if nobody answered its question, or its caller's timer ran out. */
const endingOf = (call: CallDetail): string =>
  call.outcome === 'cancelled' && pausesOf(call).length > 0 ? 'It was given up' : ENDINGS[call.outcome];

function progressOf({ details, firstProgressMs }: CallDetail): string | undefined {
  const { progressCount, progress = null, total = null, message = null } = details;
  const parts = [
    progressCount && plural(progressCount, 'report'),
    firstProgressMs !== null && `the first after ${formatDuration(firstProgressMs)}`,
    (progress ?? message) !== null && `the last ${describeProgress({ progress, total, message })}`,
  ];
  return parts.filter(Boolean).join(', ') || undefined;
}

function timingNote(sides: readonly Side[]): string {
  if (!sides.some(({ side }) => side === 'caller')) return 'The caller sent no span';
  return sides.length > 1 ? 'Each side by its own clock' : 'Only the caller reported it';
}

function Attributes({ call, around }: { call: CallDetail; around: { from: string; to: string } }): ReactNode {
  const { server, environment, details } = call;
  const similarCallsLink = (key: 'version' | 'client' | 'transport' | 'instance' | keyof Place): ReactNode =>
    call[key] && (
      <CallsLink filter={{ server, environment, ...around, [key]: call[key] }}>{call[key]}</CallsLink>
    );
  const facts = {
    Version: similarCallsLink('version'),
    Instance: similarCallsLink('instance'),
    Pod: similarCallsLink('pod'),
    Namespace: similarCallsLink('namespace'),
    Region: similarCallsLink('region'),
    Transport: similarCallsLink('transport'),
    Client: similarCallsLink('client'),
    'Client version': details.clientVersion,
    Progress: progressOf(call) ?? 'None reported',
    Override:
      details.overridden &&
      (call.outcome === 'rejected' ? 'Its circuit was open by hand' : 'Its timeout was set by hand'),
    Trial: details.trial && 'Its auto limit gave it longer than usual',
    'Error type': details.errorType,
    'Upstream status': details.upstreamStatus,
    Protocol: details.protocolVersion,
    'Request id': details.requestId,
    'Trace id': call.traceId,
  };
  return (
    <Section title="Attributes" aside="Arguments and results are never recorded">
      <dl className="grid grid-cols-2 gap-3 px-3 pt-1 pb-3 @max-[18rem]:grid-cols-1! lg:grid-cols-4">
        {Object.entries(facts).map(
          ([label, value]) =>
            value && (
              <div key={label} className="wrap-anywhere">
                <dt className="text-xs text-soft">{label}</dt>
                <dd>{value}</dd>
              </div>
            ),
        )}
      </dl>
    </Section>
  );
}

export function CallView({ initial }: { initial: CallDetail }): ReactNode {
  // The page stays live, since the other side's span or the rest of the trace may still arrive.
  const live = useLive(`/api/v1/calls/${initial.id}`, initial, SLOW_POLL_MS);
  const call = live.data;
  const { tool, server, environment, outcome, endedAt, error, sides, trace, traceUrl } = call;
  const pauses = pausesOf(call).join(' and ');
  const at = Date.parse(endedAt);
  const around = { from: iso(at - AROUND_MS), to: iso(at + AROUND_MS) };
  const toolLink = call.toolCall
    ? toolHref(call, around)
    : callsHref({ server, environment, method: tool, ...around });
  return (
    <Shell feeds={[live]} section="calls" environment={environment}>
      <div className="flex flex-wrap items-start justify-between gap-3">
        <div className="min-w-0 flex-1 basis-80 wrap-anywhere">
          <div className="flex flex-wrap items-center gap-x-3 gap-y-1">
            <h1 className="text-xl">
              <ServerLink of={call} range={around} />
              {' · '}
              <Link href={toolLink} className="name">
                {tool}
              </Link>
            </h1>
            <OutcomeMark outcome={outcome} />
            <span className="tag truncate">{environment}</span>
          </div>
          <p className="mt-1">
            {endingOf(call)} after {formatDuration(call.durationMs)}, at <Timestamp at={endedAt} seconds />.
            {pauses && ` It also ${pauses}, which is not the server’s time.`}
            {call.inferred && ' That is inferred from the moment at which the caller left.'}
          </p>
        </div>
        {traceUrl && (
          <a href={traceUrl} rel="noreferrer" className="button">
            Open the trace
          </a>
        )}
      </div>
      {error && (
        <Section title="Error">
          <p className="px-3 pt-1 pb-3 font-mono text-[0.8125rem] wrap-anywhere">{error}</p>
        </Section>
      )}
      <Attributes call={call} around={around} />
      <Section title="Timing" aside={timingNote(sides)}>
        <Waterfall rows={sides.map(waterfallRowOf)} />
      </Section>
      {trace.length > 1 && (
        <Section title="The trace’s calls">
          <p className="px-3 pb-2 wrap-anywhere">
            {costInWords(trace, call.traceCalls)}{' '}
            {call.traceCalls > trace.length && (
              <CallsLink filter={{ trace: call.traceId }} className="link">
                List all
              </CallsLink>
            )}
          </p>
          <Waterfall
            rows={trace.map((one) => ({
              name: `${one.server} · ${one.tool}`,
              href: one.id === call.id ? undefined : `/calls/${one.id}`,
              isCurrent: one.id === call.id,
              outcome: one.outcome,
              start: Date.parse(one.startedAt),
              durationMs: one.durationMs,
              pausedMs: Math.max(0, Date.parse(one.endedAt) - Date.parse(one.startedAt) - one.durationMs),
            }))}
          />
        </Section>
      )}
    </Shell>
  );
}
