/** The MCP tools: the same views as the pages', cut down to what an agent needs. */
import { adviseFleet } from '../../advice/advise-fleet';
import { basisOf } from '../../advice/words';
import { listAlerts } from '../../alerts/list-alerts';
import { RequestError } from '../../model/errors';
import { failuresIn } from '../../model/failure-counts';
import type { Figures, Stats } from '../../model/figures';
import { PLACE_KEYS } from '../../model/place';
import { BAD_OUTCOMES } from '../../model/stats';
import { DAY } from '../../model/time';
import { listJobs } from '../../store/jobs/list-jobs';
import { isUnderWay } from '../../store/jobs/sorts';
import { listRunning } from '../../store/live/running';
import { chooseServers, findServer } from '../../store/servers/find-server';
import { listCalls } from '../../views/calls/list-calls';
import type { Condition } from '../../views/fleet/assess';
import { listServers } from '../../views/fleet/list-servers';
import { deployInWords } from '../../views/incident/deploy-words';
import { describeIncident } from '../../views/incident/describe-incident';
import { listObjectives } from '../../views/objectives/list-objectives';
import { ownedBy } from '../../views/owners/owned-by';
import { hurtInWords } from '../../views/incident/hurt-words';
import { describeServer } from '../../views/server/describe-server';
import type { QueryContext } from '../attempt';
import type { Parameter } from '../query';

const DEFAULT_LIMIT = 10;
const LAST_EVENTS = 15;

export interface Tool {
  description: string;
  parameters: readonly Parameter[];
  /** What its `id` argument means, if it has one. */
  id?: string;
  answer(context: QueryContext, id: string | undefined): Promise<object>;
}

const pick = <From, Key extends keyof From>(from: From, ...keys: Key[]): Pick<From, Key> =>
  Object.fromEntries(keys.map((key) => [key, from[key]])) as Pick<From, Key>;

const figures = (of: Figures): object => ({
  ...pick(of, 'calls', 'timeoutRate', 'p50Ms', 'p95Ms', 'p99Ms', 'notVisible'),
  timeouts: failuresIn(of, 'timeouts').count ?? 'not visible',
  errors: failuresIn(of, 'errors').count ?? 'not visible',
  lowerBounds: Object.entries(of.lowerBound).flatMap(([key, isBound]) => (isBound ? key : [])),
});

const firstItems = <Item>(
  all: readonly Item[],
  shape: (item: Item) => object,
  limit = DEFAULT_LIMIT,
): object => ({
  total: all.length,
  items: all.slice(0, limit).map(shape),
});

const CALL_KEYS = [
  'id',
  'server',
  'tool',
  'outcome',
  'endedAt',
  'durationMs',
  'version',
  'instance',
  ...PLACE_KEYS,
  'client',
  'error',
] as const;
const WHERE = ['server', 'environment'] as const;
const WHEN = ['range', 'from', 'to'] as const;

export const TOOLS: Record<string, Tool> = {
  fleet_health: {
    description:
      'Which servers are in trouble, worst first: status and its reason, calls, timeout rate and latency. With `server`, that ' +
      "server's tools. An `alertId` can go to explain_incident. `lowerBounds` names percentiles that timeouts cut short, " +
      'and `notVisible` counts the calls whose source cannot show each kind of failure.',
    parameters: [...WHERE, 'owner', ...WHEN, 'limit'],
    async answer({ db, alerting, query, now }) {
      const shape = (server: Stats & Condition): object => ({
        ...pick(server, 'name', 'environment', 'version', 'owner', 'runbook'),
        status: server.status.kind,
        reason: server.status.reason,
        alertId: server.alert?.id,
        ...figures(server),
      });
      if (query.server === undefined) {
        const fleet = ownedBy(query.owner, await listServers(db, query, now, alerting));
        return { ...pick(fleet, 'from', 'to'), servers: firstItems(fleet.servers, shape, query.limit) };
      }
      const detail = await describeServer(
        db,
        await findServer(db, query.server, query.environment),
        query.range,
        now,
        alerting,
      );
      const tools = firstItems(
        detail.tools,
        (tool) => ({ ...pick(tool, 'name', 'limitMs'), ...figures(tool) }),
        query.limit,
      );
      return { ...pick(detail, 'from', 'to'), ...shape(detail), tools };
    },
  },

  explain_incident: {
    description:
      'Why an alert fired: the tool, version, client, transport, instance, pod, namespace or region that holds most of the bad calls, the figures during and ' +
      'before, a timeline of deploys and circuits, and example calls. Without `id`, the worst firing alert, else the newest of the last week.',
    parameters: WHERE,
    id: 'The `alertId` from fleet_health.',
    async answer({ db, alerting, query, now }, given) {
      const lastWeek = { ...query, state: undefined, range: { from: now - 7 * DAY, to: now + 1 }, limit: 1 };
      const id = given?.trim() || (await listAlerts(db, alerting, lastWeek, now)).alerts[0]?.id;
      if (!id) throw new RequestError(404, 'no alert has fired in the last week');
      const incident = await describeIncident(db, alerting, id, now);
      return {
        ...pick(
          incident.alert,
          'id',
          'server',
          'environment',
          'state',
          'rules',
          'summary',
          'cause',
          'owner',
          'runbook',
          'version',
          'since',
          'resolvedAt',
          'resolution',
          'url',
        ),
        headline: incident.headline,
        verdict: incident.verdict,
        suspects: incident.suspects.map((suspect) => pick(suspect, 'dimension', 'value', 'bad', 'calls')),
        deploy: deployInWords(incident),
        hurt: hurtInWords(incident.hurt),
        errors: incident.errors?.groups
          .slice(0, 5)
          .map((group) => pick(group, 'outcome', 'message', 'calls', 'broughtBy')),
        during: figures(incident.during),
        before: figures(incident.before),
        timeline: incident.timeline.slice(-LAST_EVENTS).map(({ at, text }) => `${at} ${text}`),
        examples: incident.examples.slice(0, 3).map((call) => pick(call, ...CALL_KEYS)),
      };
    },
  },

  failing_calls: {
    description:
      'The newest calls that timed out, failed, were refused or were lost, with their errors. `count` is how many match, up to 10,000. ' +
      'Pass `next` as `cursor` for more. Failures that fleet_health gives as not visible are missing here.',
    parameters: [
      ...WHERE,
      ...WHEN,
      'tool',
      'outcome',
      'version',
      'instance',
      ...PLACE_KEYS,
      'client',
      'minMs',
      'limit',
      'cursor',
    ],
    async answer({ db, query, now }) {
      const list = await listCalls(
        db,
        await chooseServers(db, query),
        { outcome: BAD_OUTCOMES, limit: DEFAULT_LIMIT, ...query },
        now,
      );
      return {
        ...pick(list, 'from', 'to', 'count', 'next'),
        items: list.calls.map((call) => pick(call, ...CALL_KEYS)),
      };
    },
  },

  running_jobs: {
    description:
      'Jobs that are under way, stalled ones first, and calls that have run for over 1 s, with their progress.',
    parameters: [...WHERE, 'limit'],
    async answer({ db, query, now }) {
      const servers = await chooseServers(db, query);
      const [{ jobs, open }, { calls, unlisted }] = await Promise.all([
        listJobs(db, servers, { ...query, state: undefined, limit: query.limit ?? DEFAULT_LIMIT }, now),
        listRunning(db, servers, now),
      ]);
      const working = calls.filter(({ wait }) => !wait);
      const progress = ['progress', 'total', 'message'] as const;
      return {
        jobs: {
          total: open,
          items: jobs
            .filter(isUnderWay)
            .map((job) => pick(job, 'id', 'server', 'name', 'state', 'note', 'ageMs', ...progress)),
        },
        calls: {
          ...firstItems(
            working,
            (call) => pick(call, 'server', 'tool', 'elapsedMs', 'stuck', 'waitingForCaller', ...progress),
            query.limit,
          ),
          total: working.length + unlisted,
        },
      };
    },
  },

  error_budgets: {
    description:
      'The objectives of servers and tools, the least budget left first. `budgetLeft` is 1 − bad ÷ allowed over the last `days`, and is ' +
      'negative once overspent. A `caveat` names failures that the source cannot show. Servers without an objective get a suggested target.',
    parameters: [...WHERE, 'owner', 'limit'],
    async answer({ db, alerting, query, now }) {
      const { objectives, suggestions } = await listObjectives(db, alerting, query, now);
      return {
        objectives: firstItems(
          objectives,
          ({ burnDown: _days, source: _source, ...one }) => one,
          query.limit,
        ),
        suggestions: firstItems(suggestions, (one) => one, query.limit),
      };
    },
  },

  timeout_advice: {
    description:
      'The timeout that each tool and job should have, from its measured p99, the most to gain first. `limitMs` is the one in force and ' +
      '`timeoutMs` the advice. A job also gets the hold of one wait and a poll interval.',
    parameters: [...WHERE, 'tool', 'job', 'limit'],
    async answer({ db, query, now }) {
      const { advice, now: asOf } = await adviseFleet(db, { ...query, limit: undefined }, now);
      return firstItems(
        advice,
        (item) => ({
          ...pick(
            item,
            'server',
            'environment',
            'kind',
            'name',
            'verdict',
            'samples',
            'p99Ms',
            'limitMs',
            'timeoutMs',
            'holdMs',
            'pollIntervalMs',
            'reason',
          ),
          remarks: item.remarks.map(({ message }) => message),
          ...(item.leftOut.length > 0 && { basis: basisOf(item, asOf) }),
        }),
        query.limit,
      );
    },
  },
};
