/** Chooses the servers that the map of clients has room for. */
import { groupBy } from './collections';

interface Used {
  server: string;
  environment: string;
  waitingLostMs: number;
}

export interface MappedServer<Dependency> {
  key: string;
  lostMs: number;
  /** `from` is the client's place in the list. */
  links: { from: number; dependency: Dependency }[];
}

const keyOf = ({ server, environment }: Used): string => `${environment}\n${server}`;
const costliestFirst = (a: { lostMs: number }, b: { lostMs: number }): number => b.lostMs - a.lostMs;

/** Each client's first server is among them, so that no client is left without a line. The costliest fill the rest. */
export function serversToMap<Dependency extends Used>(
  clients: readonly { servers: readonly Dependency[] }[],
  room: number,
): { servers: MappedServer<Dependency>[]; isCut: boolean } {
  const all = Array.from(
    groupBy(
      clients.flatMap(({ servers }, from) => servers.map((dependency) => ({ from, dependency }))),
      ({ dependency }) => keyOf(dependency),
    ),
    ([key, links]) => ({
      key,
      links,
      lostMs: links.reduce((sum, one) => sum + one.dependency.waitingLostMs, 0),
    }),
  ).toSorted(costliestFirst);
  const firsts = new Set(clients.flatMap(({ servers }) => servers.slice(0, 1).map(keyOf)));
  const neededFirst = all.toSorted((a, b) => Number(firsts.has(b.key)) - Number(firsts.has(a.key)));
  return { servers: neededFirst.slice(0, room).toSorted(costliestFirst), isCut: all.length > room };
}
