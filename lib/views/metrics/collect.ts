import { countWaiting } from '../../alerts/deliver/outbox';
import type { AlertConfig } from '../../alerts/settings/setup';
import type { Ingest } from '../../ingest/queue';
import { idsOf } from '../../model/collections';
import { attemptsIn, share } from '../../model/stats';
import { MINUTE } from '../../model/time';
import { FAILURE_KINDS, type FailureKind } from '../../model/visibility';
import type { Db } from '../../store/db/database';
import { countAllCircuits, countCircuits } from '../../store/live/count-circuits';
import { countInstances, sumOfCounts } from '../../store/live/instance-counts';
import { readServers, type ServerRow } from '../../store/servers/find-server';
import { type FleetServer, listServers } from '../fleet/list-servers';
import { objectiveMetrics } from '../objectives/objective-metrics';
import { databaseBytes } from '../status/describe-disk';
import { countsOfLastDay } from '../status/describe-status';
import { adviceMetrics } from './advice-metrics';
import { callMetrics, labelsOf } from './call-metrics';
import { type Family, gauge, type Sample, seconds } from './exposition';

const NOT_CLOSED = ['open', 'half_open', 'unknown'];

const FAILURE_LABELS: Record<FailureKind, string> = {
  timeouts: 'timeout',
  toolErrors: 'tool_error',
  rpcErrors: 'rpc_error',
};

async function circuitSamples(db: Db, servers: readonly ServerRow[], now: number): Promise<Sample[]> {
  const serverIds = idsOf(servers);
  const circuitsOf = await countCircuits(db, await countInstances(db, serverIds, now), now);
  const allOf = await countAllCircuits(db, serverIds, now);
  return servers.flatMap((server): Sample[] => {
    const [labels, own] = [labelsOf(server), circuitsOf.get(server.id) ?? []];
    return [
      [{ ...labels, state: 'closed' }, Math.max(0, (allOf.get(server.id) ?? 0) - sumOfCounts(own))],
      ...NOT_CLOSED.map((state): Sample => [
        { ...labels, state },
        sumOfCounts(own.filter((one) => one.state === state)),
      ]),
    ];
  });
}

async function liveMetrics(db: Db, servers: readonly ServerRow[], now: number): Promise<Family[]> {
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
      await circuitSamples(db, servers, now),
    ),
    gauge(
      'instances',
      'Processes that report.',
      figure(({ liveInstances }) => liveInstances),
    ),
    gauge(
      'running_calls',
      'Calls that have run for over 1 s, without waits.',
      figure(({ runningCalls }) => runningCalls),
    ),
    gauge(
      'running_jobs',
      'Jobs that are running or queued.',
      figure(({ openJobs }) => openJobs),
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
    one('database_size_bytes', 'The size of the database.', await databaseBytes(db, now)),
  ];
}

type MetricSources = {
  db: Db;
  alerting?: Pick<AlertConfig, 'servers'>;
  ingest: Ingest;
  now: () => number;
  evaluatedAt: () => number;
};

export async function collectMetrics(sources: MetricSources): Promise<Family[]> {
  const { db, now } = sources;
  const servers = await readServers(db);
  const [{ families, namedOf }, live, objectives, own] = await Promise.all([
    callMetrics(db, servers, now()),
    liveMetrics(db, servers, now()),
    objectiveMetrics(db, sources.alerting ?? { servers: [] }, now()),
    ownMetrics(sources, now()),
  ]);
  return [...families, ...live, ...(await adviceMetrics(db, servers, namedOf, now())), ...objectives, ...own];
}
