/** Tells a fault of the server's from one client that is confused. */
import { groupBy } from './collections';
import type { Share } from './g-statistic';

// Fewer calls from other clients show nothing either way.
const MIN_OTHER_CALLS = 3;

/** The calls of all clients but the one, or the `count`, with the most bad calls. Clients that gave no name count as one. */
export function withoutWorstClient(shares: readonly (Share & { client: string | null })[], count = 1): Share {
  const byClient = Array.from(groupBy(shares, ({ client }) => client).values(), totalOf);
  return totalOf(byClient.toSorted((a, b) => b.bad - a.bad).slice(count));
}

export const totalOf = (shares: readonly Share[]): Share =>
  shares.reduce((all, { bad, calls }) => ({ bad: all.bad + bad, calls: all.calls + calls }), {
    bad: 0,
    calls: 0,
  });

/** Whether under `minRate` of the calls are bad once one client is left out. */
export function isOneClient(
  shares: readonly (Share & { client: string | null })[],
  minRate: number,
): boolean {
  const { bad, calls } = withoutWorstClient(shares);
  return calls >= MIN_OTHER_CALLS && bad < minRate * calls;
}
