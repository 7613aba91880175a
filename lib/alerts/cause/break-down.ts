/** Counts an incident's calls by each dimension. */
import type { Outcome } from '../../../protocol/conventions';
import { groupBy } from '../../model/collections';
import { totalOf } from '../../model/clients-at-fault';
import type { Share } from '../../model/g-statistic';
import { floorTo, HOUR, MINUTE, type Range } from '../../model/time';
import { type AlikeCalls, countPassing, passes, withNames } from '../../store/calls/groups';
import { countFirstCalls, type KindCount } from '../../store/calls/kinds';
import type { Db } from '../../store/db/database';
import { runningOn } from '../../store/live/running';
import { recall } from '../../store/rollups/remember';
import type { NamedServer } from '../../store/servers/find-server';
import { readWorkingInstances } from '../../store/servers/instances';
import { type Dimension, DIMENSIONS, type Part } from './blame';
import { badFilter, scopeFilter, type Symptom } from './symptom';

/** A sample is this many requests at most, in runs that are spread evenly over its range. */
const SAMPLE = { requests: 5_000, runs: 10 };
const SAMPLE_KEPT_MS = 5 * MINUTE;

/** Calls that are alike in every dimension, and in how they ended. */
export interface CallGroup extends Record<Dimension, string | null>, Share {
  outcome: Outcome | 'stuck';
}

/** The incident's own calls among a server's, and how many of them are bad. */
export function groupsFor(symptom: Symptom, all: readonly AlikeCalls[]): CallGroup[] {
  const [scope, bad] = [scopeFilter(symptom), badFilter(symptom)];
  return all
    .filter((calls) => passes(calls, scope))
    .map((alike) => {
      const { tool, version, client, transport, pod, namespace, region, outcome, calls } = alike;
      // On a caller's span, the instance is the caller's own process and not the server's.
      const instance = alike.byCaller ? null : alike.instance;
      return {
        tool,
        version,
        client,
        transport,
        instance,
        pod,
        namespace,
        region,
        outcome,
        calls,
        bad: countPassing(alike, bad),
      };
    });
}

type Sample = { calls: AlikeCalls[]; isWhole: boolean };

/** The sample counts requests of other tools and methods too, or the search for a rare tool's calls would have no bound. */
async function drawSample(db: Db, serverId: number, range: Range): Promise<Sample> {
  const first = await countFirstCalls(db, serverId, range, SAMPLE.requests + 1);
  const isWhole = first.until >= range.to;
  const edge = (run: number): number =>
    range.from + Math.round(((range.to - range.from) * run) / SAMPLE.runs);
  let counts: KindCount[] = isWhole ? first.counts : [];
  for (let run = 0; !isWhole && run < SAMPLE.runs; run++) {
    const part = { from: edge(run), to: edge(run + 1) };
    counts = counts.concat((await countFirstCalls(db, serverId, part, SAMPLE.requests / SAMPLE.runs)).counts);
  }
  return { calls: await withNames(db, serverId, counts), isWhole };
}

/** A long incident's sample does without its last minutes, and so can be kept while the incident goes on. */
async function keptSample(
  db: Db,
  serverId: number,
  { from, to }: Range,
  now: number,
): Promise<Sample | undefined> {
  if (to - from < HOUR) return undefined;
  const until = floorTo(to - MINUTE, SAMPLE_KEPT_MS);
  const remember = await recall(db, [serverId], now);
  const keptOf = await remember(
    { key: `sample ${from} ${until}`, until, serverIds: [serverId] },
    async () => {
      const sample = await drawSample(db, serverId, { from, to: until });
      return () => (sample.isWhole ? undefined : sample);
    },
  );
  return keptOf(serverId);
}

/** All the range's calls, or a sample if they are many. It takes about as long however many there are. */
export async function sampleCalls(
  db: Db,
  serverId: number,
  range: Range,
  symptom: Symptom,
  now: number,
): Promise<{ groups: CallGroup[]; isWhole: boolean }> {
  const { calls, isWhole } =
    (await keptSample(db, serverId, range, now)) ?? (await drawSample(db, serverId, range));
  return { groups: groupsFor(symptom, calls), isWhole };
}

/** These have not ended, and so are in no table. */
export async function stuckCallsOn(db: Db, server: NamedServer, now: number): Promise<CallGroup[]> {
  const instances = await readWorkingInstances(db, [server.id]);
  const byName = new Map(instances.map((one) => [one.instance, one]));
  const { calls } = await runningOn(db, [server], instances, now, 'suspects');
  return calls
    .filter(({ stuck }) => stuck)
    .map(({ tool, client, instance }) => {
      const {
        version = null,
        transport = null,
        pod = null,
        namespace = null,
        region = null,
      } = byName.get(instance) ?? {};
      return {
        tool,
        client,
        instance,
        version,
        transport,
        pod,
        namespace,
        region,
        outcome: 'stuck',
        calls: 1,
        bad: 1,
      };
    });
}

/** The most bad calls come first. Values that differ only in case are one part, as they are to a filter, unless they are tools. */
export function partsOf(groups: readonly CallGroup[]): Record<Dimension, Part[]> {
  const partsBy = (dimension: Dimension): Part[] =>
    Array.from(
      groupBy(groups, (group) =>
        dimension === 'tool' ? group.tool : group[dimension]?.toLowerCase(),
      ).values(),
      (own) => ({
        value: own
          .map((group) => group[dimension])
          .reduce((first, value) => (value! < first! ? value : first)),
        ...totalOf(own),
      }),
    ).toSorted((a, b) => b.bad - a.bad || b.calls - a.calls);
  return Object.fromEntries(DIMENSIONS.map((key) => [key, partsBy(key)])) as Record<Dimension, Part[]>;
}
