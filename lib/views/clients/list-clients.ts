import type { z } from 'zod';
import { compareNames, groupBy, idsOf } from '../../model/collections';
import { figuresOf, statsSchema } from '../../model/figures';
import { frame, frameOf } from '../../model/frame';
import { OTHER } from '../../model/names';
import { each, flag, maybeNumber, maybeTime, named, number, object, text, where } from '../../model/shapes';
import { badIn, callsIn, percentiles, timeoutsIn } from '../../model/stats';
import { sumOfParts, type TallyPart } from '../../model/tally';
import { isoOrNull, type Range } from '../../model/time';
import { waitingLostIn, waitingLostSchema } from '../../model/waiting-lost';
import type { Db } from '../../store/db/database';
import { readSetting } from '../../store/db/settings';
import { countRefusingCircuits } from '../../store/live/count-circuits';
import { widen } from '../../store/rollups/grains';
import { recall } from '../../store/rollups/remember';
import { chooseServers } from '../../store/servers/find-server';
import { readUsualCalls } from '../fleet/read-usual';
import { readDependents } from './read-dependents';

const DEFAULT_LIMIT = 100;
const SERVERS_OF_EACH = 20;

const dependencySchema = named(
  'Dependency',
  object({
    ...where,
    ...each(number, 'calls', 'timeouts', 'bad'),
    p99Ms: maybeNumber,
    p99IsLowerBound: flag,
    ...waitingLostSchema.shape,
    deadlineMs: maybeNumber.describe(
      'How long the client waits for this server, as declared, learned or known of its kind.',
    ),
    openCircuits: text
      .array()
      .describe("The tools for which the client's own breaker is refusing now. `*` is the whole server."),
  }).describe("One client's calls to one server."),
);
export type Dependency = z.infer<typeof dependencySchema>;

const clientSchema = statsSchema.extend({
  waitingLostMs: number,
  deadlineMs: maybeNumber.describe('The shortest for any server.'),
  openCircuits: number,
  serverCount: number,
  servers: dependencySchema
    .array()
    .describe('The 20 that cost it the most waiting, or all if `client` is given.'),
});
export type Client = z.infer<typeof clientSchema>;

export const clientListSchema = named(
  'Clients',
  object({
    ...frame,
    clients: clientSchema.array().describe('By name and environment, with the most waiting lost first.'),
    count: number.describe('How many there are, listed or not.'),
    foldedCalls: number.describe(
      'The calls that count under `(other)`, since their server had too many clients. `client` and `q` do not narrow it.',
    ),
    countedFrom: maybeTime.describe(
      'Set if the range begins before the upgrade since which clients are counted.',
    ),
  }),
);
export type ClientList = z.infer<typeof clientListSchema>;

interface Edge {
  client: string;
  calls: TallyPart;
  dependency: Dependency;
}

const sumOf = <Item>(items: readonly Item[], count: (item: Item) => number): number =>
  items.reduce((sum, item) => sum + count(item), 0);
const worstFirst = (a: Dependency, b: Dependency): number =>
  b.openCircuits.length - a.openCircuits.length ||
  b.waitingLostMs - a.waitingLostMs ||
  b.bad - a.bad ||
  b.calls - a.calls ||
  compareNames(a.server, b.server);

function clientOf(edges: readonly Edge[], listed: number): Client {
  const servers = edges.map(({ dependency }) => dependency).toSorted(worstFirst);
  const shortestMs = Math.min(...servers.map(({ deadlineMs }) => deadlineMs ?? Infinity));
  return {
    name: edges[0]!.client,
    environment: servers[0]!.environment,
    ...figuresOf(sumOfParts(edges.map(({ calls }) => calls))),
    waitingLostMs: sumOf(servers, ({ waitingLostMs }) => waitingLostMs),
    deadlineMs: shortestMs === Infinity ? null : shortestMs,
    openCircuits: sumOf(servers, ({ openCircuits }) => openCircuits.length),
    serverCount: servers.length,
    servers: servers.slice(0, listed),
  };
}

export async function listClients(
  db: Db,
  query: { range: Range; limit?: number } & Partial<
    Record<'server' | 'environment' | 'client' | 'q', string>
  >,
  now: number,
): Promise<ClientList> {
  const range = widen(query.range, now);
  const servers = await chooseServers(db, query);
  const [serverIds, serverOf] = [idsOf(servers), new Map(servers.map((server) => [server.id, server]))];
  const remember = await recall(db, serverIds, now);
  const [usual, circuits, upgradedAt] = await Promise.all([
    readUsualCalls(db, remember, serverIds, Math.min(range.to, now), now),
    countRefusingCircuits(db, serverIds),
    readSetting(db, 'upgraded_at'),
  ]);
  const edgesOf = await readDependents(
    db,
    remember,
    { serverIds, range, key: usual.key },
    ({ client, calls, deadlineMs }, serverId): Edge => {
      const { name: server, environment } = serverOf.get(serverId)!;
      const [{ ms: p99Ms, lowerBound: p99IsLowerBound }] = percentiles(sumOfParts([calls]), 99);
      const counts = { calls: callsIn(calls), timeouts: timeoutsIn(calls), bad: badIn(calls) };
      const lost = waitingLostIn(calls, usual.of(serverId).successP99Ms);
      return {
        client,
        calls,
        dependency: {
          server,
          environment,
          ...counts,
          p99Ms,
          p99IsLowerBound,
          ...lost,
          deadlineMs,
          openCircuits: [],
        },
      };
    },
    now,
  );

  const openOf = groupBy(circuits, ({ serverId, caller }) => `${serverId} ${caller?.toLowerCase() ?? ''}`);
  const words = query.q?.toLowerCase().split(/\s+/) ?? [];
  const isAsked = (name: string): boolean =>
    name === (query.client?.toLowerCase() ?? name) && words.every((word) => name.includes(word));
  const edges = serverIds.flatMap((id) =>
    edgesOf(id).flatMap((edge) => {
      const name = edge.client.toLowerCase();
      const open = openOf.get(`${id} ${name}`);
      if (!isAsked(name)) return [];
      return open
        ? {
            ...edge,
            dependency: {
              ...edge.dependency,
              openCircuits: [...new Set(open.map(({ tool }) => tool))].toSorted(),
            },
          }
        : edge;
    }),
  );
  const ranked = Array.from(
    groupBy(edges, ({ client, dependency }) => `${dependency.environment}\n${client.toLowerCase()}`),
    ([key, own]) => ({
      key,
      own,
      lostMs: sumOf(own, ({ dependency }) => dependency.waitingLostMs),
      calls: sumOf(own, ({ dependency }) => dependency.calls),
    }),
  ).toSorted((a, b) => b.lostMs - a.lostMs || b.calls - a.calls || compareNames(a.key, b.key));
  return {
    ...frameOf(range, now),
    clients: ranked
      .slice(0, query.limit ?? DEFAULT_LIMIT)
      .map(({ own }) => clientOf(own, query.client ? Infinity : SERVERS_OF_EACH)),
    count: ranked.length,
    foldedCalls: sumOf(
      serverIds.flatMap((id) => edgesOf(id)),
      ({ client, dependency }) => (client === OTHER ? dependency.calls : 0),
    ),
    countedFrom: isoOrNull(range.from < (upgradedAt ?? 0) ? upgradedAt : null),
  };
}
