import { not } from 'drizzle-orm';
import { type Outcome, OUTCOMES } from '../../../protocol/conventions';
import type { ToolAdvice } from '../../advice/advise-server';
import { countWaiting } from '../../alerts/deliver/outbox';
import type { Ingest } from '../../ingest/queue';
import { groupBy } from '../../model/collections';
import { OTHER } from '../../model/names';
import { attemptsIn, type OutcomeCounts, share } from '../../model/stats';
import { ALL_TOOLS } from '../../model/tally';
import { MINUTE } from '../../model/time';
import { FAILURE_KINDS, type FailureKind } from '../../model/visibility';
import type { Db } from '../../store/db/database';
import { series, totals } from '../../store/db/schema';
import { readLiveStates } from '../../store/live/live-state';
import { blindKey, bucketKey, BUCKETS_S, isToolLatency, SECONDS } from '../../store/rollups/totals';
import { readServers, type ServerRow } from '../../store/servers/find-server';
import { type FleetServer, listServers } from '../fleet/list-servers';
import { countsOfLastDay, databaseBytes } from '../status/describe-status';
import { type Family, histogramSamples, type Labels, type Sample } from './exposition';
import { recentAdvice } from './recent-advice';
import { toolLatencyMetrics } from './tool-latency';

/** This many of a server's tools and jobs get labels of their own. The rest share one. */
const NAMED_SERIES = 50;
const CIRCUIT_STATES = ['closed', 'open', 'half_open', 'unknown'];

const labelsOf = ({ name, environment }: Pick<ServerRow, 'name' | 'environment'>): Labels => ({
  server: name,
  environment,
});
const seconds = (ms: number | null | undefined): number | null =>
  typeof ms === 'number' ? ms / 1_000 : null;
const gauge = (name: string, help: string, samples: Sample[]): Family => ({
  name,
  type: 'gauge',
  help,
  samples,
});

/** The names that get a label, by series id. They are the oldest, so that none ever loses it. */
async function readNamed(db: Db): Promise<Map<number, typeof series.$inferSelect>> {
  const all = (await db.select().from(series).orderBy(series.id)).filter(({ kind }) => kind !== 'method');
  const named = [...groupBy(all, ({ serverId }) => serverId).values()].flatMap((own) =>
    own.slice(0, NAMED_SERIES),
  );
  return new Map(named.map((row) => [row.id, row]));
}

const HIDDEN_WITH: Partial<Record<Outcome, FailureKind>> = {
  timeout: 'timeouts',
  client_timeout: 'timeouts',
  error: 'toolErrors',
};
const FAILURE_LABELS: Record<FailureKind, string> = {
  timeouts: 'timeout',
  toolErrors: 'tool_error',
  rpcErrors: 'rpc_error',
};

/** Whether any of the calls that these totals count could be relied on to show an outcome. */
function isVisible(rows: readonly (typeof totals.$inferSelect)[], outcome: Outcome): boolean {
  const kind = HIDDEN_WITH[outcome];
  const valueOf = (key: string): number =>
    rows.reduce((sum, row) => sum + (row.key === key ? row.value : 0), 0);
  const blind = kind ? valueOf(blindKey(kind)) : 0;
  return (
    blind === 0 ||
    blind < attemptsIn(Object.fromEntries(OUTCOMES.map((key) => [key, valueOf(key)])) as OutcomeCounts)
  );
}

async function callMetrics(
  db: Db,
  servers: readonly ServerRow[],
  nameOf: (seriesId: number) => string,
): Promise<Family[]> {
  const byServer = groupBy(
    await db.select().from(totals).where(not(isToolLatency)),
    ({ serverId }) => serverId,
  );
  const [calls, durations]: [Sample[], Sample[]] = [[], []];
  for (const server of servers) {
    const labels = labelsOf(server);
    const rows = byServer.get(server.id) ?? [];
    const sumOf = (own: typeof rows, key: string): number =>
      own.reduce((sum, row) => sum + (row.key === key ? row.peak : 0), 0);
    const whole = rows.filter(({ seriesId }) => seriesId === ALL_TOOLS);
    for (const [tool, own] of groupBy(
      rows.filter(({ seriesId }) => seriesId !== ALL_TOOLS),
      ({ seriesId }) => nameOf(seriesId),
    ))
      for (const outcome of OUTCOMES)
        calls.push([
          { ...labels, tool, outcome },
          sumOf(own, outcome) || (isVisible(own, outcome) ? 0 : null),
        ]);
    durations.push(
      ...histogramSamples(labels, BUCKETS_S, (edge) => sumOf(whole, bucketKey(edge)), sumOf(whole, SECONDS)),
    );
  }
  return [
    { name: 'calls_total', type: 'counter', help: 'Tool calls that have ended.', samples: calls },
    {
      name: 'call_duration_seconds',
      type: 'histogram',
      help: 'Successes and timeouts, without wait tools.',
      samples: durations,
    },
  ];
}

async function liveMetrics(db: Db, servers: readonly ServerRow[], now: number): Promise<Family[]> {
  const liveOf = await readLiveStates(db, servers, now);
  const states = servers.map((server) => ({ labels: labelsOf(server), ...liveOf(server) }));
  const each = (valueOf: (state: (typeof states)[number]) => number): Sample[] =>
    states.map((state) => [state.labels, valueOf(state)]);
  const recent = (await listServers(db, { range: { from: now - 5 * MINUTE, to: now } }, now)).servers;
  const figure = (valueOf: (server: FleetServer) => number | null): Sample[] =>
    recent.map((server) => [labelsOf(server), valueOf(server)]);
  return [
    gauge(
      'timeout_ratio',
      'The timeout rate of the last five minutes.',
      figure(({ timeoutRate }) => timeoutRate),
    ),
    gauge(
      'not_visible_ratio',
      "The share of the last five minutes' calls whose source cannot show this kind of failure.",
      recent.flatMap((server) =>
        FAILURE_KINDS.map((kind): Sample => [
          { ...labelsOf(server), failure: FAILURE_LABELS[kind] },
          share(server.notVisible?.[kind] ?? 0, attemptsIn(server.outcomes)),
        ]),
      ),
    ),
    ...(['p50', 'p95', 'p99'] as const).map((key) =>
      gauge(
        `latency_${key}_seconds`,
        `The ${key} of the last five minutes.`,
        figure((server) => seconds(server[`${key}Ms`])),
      ),
    ),
    gauge(
      'alert_firing',
      '1 while the server has a firing alert.',
      figure(({ alert }) => Number(alert !== null)),
    ),
    gauge(
      'circuits',
      "Circuits of the server's instances and callers.",
      states.flatMap(({ labels, instanceCircuits }) =>
        CIRCUIT_STATES.map((state): Sample => [
          { ...labels, state },
          instanceCircuits.filter((one) => one.state === state).length,
        ]),
      ),
    ),
    gauge(
      'instances',
      'Processes that report.',
      each(({ liveInstances }) => liveInstances),
    ),
    gauge(
      'running_calls',
      'Calls that have run for over 1 s, without waits.',
      each(({ running }) => running.filter(({ wait }) => !wait).length),
    ),
    gauge(
      'running_jobs',
      'Jobs that are running or queued.',
      each(({ jobs }) => jobs.length),
    ),
  ];
}

function adviceMetrics(advice: readonly ToolAdvice[]): Family[] {
  const each = (valueOf: (item: ToolAdvice) => number | null): Sample[] =>
    advice.map((item) => [
      { server: item.server, environment: item.environment, kind: item.kind, name: item.name },
      valueOf(item),
    ]);
  return [
    gauge(
      'advised_timeout_seconds',
      'The timeout that is advised.',
      each(({ timeoutMs }) => seconds(timeoutMs)),
    ),
    gauge(
      'limit_seconds',
      'The timeout that is in force.',
      each(({ limitMs }) => seconds(limitMs)),
    ),
    gauge(
      'limit_cuts_good_calls',
      '1 if over 1% of calls need longer than the limit.',
      each(({ cutsGoodCalls, verdict }) => (verdict === 'not_visible' ? null : Number(cutsGoodCalls))),
    ),
  ];
}

async function ownMetrics({ db, ingest, evaluatedAt }: MetricSources, now: number): Promise<Family[]> {
  const spans = await countsOfLastDay(db, now);
  const one = (name: string, help: string, value: number | null): Family => gauge(name, help, [[{}, value]]);
  return [
    gauge(
      'recent_spans',
      'Spans of the last day.',
      (['accepted', 'ignored', 'rejected'] as const).map((fate) => [{ fate }, spans[fate]]),
    ),
    one('ingest_queued_spans', 'Spans that wait to be stored by this process.', ingest.lag.queuedSpans),
    one(
      'ingest_lag_seconds',
      'The longest time from arrival to commit in the last minute.',
      seconds(ingest.lag.worstMs),
    ),
    one(
      'alerts_evaluated_timestamp_seconds',
      'When this process last evaluated the alert rules.',
      seconds(Math.max(0, evaluatedAt())),
    ),
    one('pending_notifications', 'Alerts whose news has not reached a channel.', await countWaiting(db)),
    one('database_size_bytes', 'The size of the database.', await databaseBytes(db)),
  ];
}

type MetricSources = { db: Db; ingest: Ingest; now: () => number; evaluatedAt: () => number };

export async function collectMetrics(sources: MetricSources): Promise<Family[]> {
  const { db, now } = sources;
  const [servers, named] = await Promise.all([readServers(db), readNamed(db)]);
  const serverOf = new Map(servers.map((server) => [server.id, server]));
  const keyOf = (...parts: unknown[]): string => JSON.stringify(parts);
  const keys = new Set(
    Array.from(named.values(), ({ serverId, kind, name }) =>
      keyOf(serverOf.get(serverId)?.name, serverOf.get(serverId)?.environment, kind, name),
    ),
  );
  const advice = (await recentAdvice(db, now)).filter(({ server, environment, kind, name }) =>
    keys.has(keyOf(server, environment, kind, name)),
  );
  const nameOf = (seriesId: number): string => named.get(seriesId)?.name ?? OTHER;
  return [
    ...(await callMetrics(db, servers, nameOf)),
    ...(await toolLatencyMetrics(db, (serverId, seriesId) => {
      const server = serverOf.get(serverId);
      return server && { ...labelsOf(server), tool: nameOf(seriesId) };
    })),
    ...(await liveMetrics(db, servers, now())),
    ...adviceMetrics(advice),
    ...(await ownMetrics(sources, now())),
  ];
}
