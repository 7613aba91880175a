/** Decides which server each probe belongs to. A URL is one deployment, so a probe never has two servers. */
import { groupBy } from '../../model/collections';
import { DEFAULT_ENVIRONMENT, type ServerName } from '../../model/names';
import { matches, partsOf } from '../../model/pattern';
import { isNonProduction } from '../deliver/route';
import type { ServerEntry } from './entry';
import type { ProbeSetting } from './probe-setting';

/** A server under its own name or, with `isAlias`, under one that was merged into it. */
export interface KnownName extends ServerName {
  serverId: number;
  isAlias: boolean;
  /** Some span has been about it. Otherwise it may exist only because of a probe. */
  hasReported: boolean;
  retired: boolean;
}

export interface AssignedProbe extends Pick<KnownName, 'serverId' | 'retired'>, Pick<ServerEntry, 'source'> {
  probe: ProbeSetting;
}

const isExact = (environment: string): boolean => !/[*,]/.test(environment);

/** Where a probe's server is listed until it reports. A probe for `staging-*` must not page as production meanwhile. */
function homeOf({ server: name, environment }: ServerEntry): ServerName {
  const [first = '*'] = partsOf(environment);
  const isNamed = isExact(first) || isNonProduction(first);
  const words = first.split(/[-_.]?\*[-_.]?/).filter(Boolean);
  return { name, environment: isNamed ? words.join('-') : DEFAULT_ENVIRONMENT };
}

/** With no environment given, a probe must not land in one whose alerts page no one, as when a laptop reports first. */
const fits = (entry: ServerEntry, { environment }: ServerName): boolean =>
  entry.environment === '*' ? !isNonProduction(environment) : matches(entry.environment, environment);

const likeliestFirst =
  (entry: ServerEntry) =>
  (a: KnownName, b: KnownName): number =>
    Number(b.hasReported) - Number(a.hasReported) ||
    Number(b.name === entry.server) - Number(a.name === entry.server) ||
    a.serverId - b.serverId;

/** Returns the probes by server, and the servers that must be added for the others. */
export function assignProbes(
  entries: readonly ServerEntry[],
  known: readonly KnownName[],
): { assigned: Map<number, AssignedProbe>; missing: ServerName[] } {
  const byName = groupBy(known, ({ name }) => name.toLowerCase());
  const wanted = entries.flatMap((entry) => {
    if (!entry.probe) return [];
    const home = homeOf(entry);
    const named = byName.get(entry.server.toLowerCase()) ?? [];
    const candidates = named
      .filter((one) => one.environment === home.environment || (one.hasReported && fits(entry, one)))
      .toSorted(likeliestFirst(entry));
    // The file comes before the browser, a server's own name before an alias, and an exact environment before a pattern.
    const rank =
      4 * Number(entry.source !== 'file') +
      2 * Number(candidates[0]?.isAlias ?? false) +
      Number(!isExact(entry.environment));
    const hasHome = named.some(({ environment }) => environment === home.environment);
    return { probe: entry.probe, source: entry.source, candidates, home: hasHome ? [] : [home], rank };
  });

  const assigned = new Map<number, AssignedProbe>();
  const missing: ServerName[] = [];
  for (const { probe, source, candidates, home } of wanted.toSorted((a, b) => a.rank - b.rank)) {
    const free = candidates.find(({ serverId }) => !assigned.has(serverId));
    if (free) assigned.set(free.serverId, { serverId: free.serverId, retired: free.retired, source, probe });
    else if (!candidates[0]?.isAlias) missing.push(...home);
  }
  return { assigned, missing };
}
