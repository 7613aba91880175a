/** Finds the servers of one environment that fell silent at one moment, so that a stopped collector makes one alert. */
import { MINUTE, SECOND } from '../../model/time';

/** The last spans of servers that stopped together are at most this far from the first one's that is noticed. */
export const TOGETHER_MS = 2 * MINUTE;
// An instance at work is missed before an idle one's heartbeat is even due, so its alert waits for the others.
const HEARTBEATS_DUE_MS = 25 * SECOND;

/** A server, and how plain it is that it should have been heard from since `lastSeenAt`. */
export interface Unheard {
  lastSeenAt: number;
  /**
   * `sure`: a rule would fire. `late`: its heartbeats are late. `likely`: it has missed a few calls, though they may
   * have ended as usual. `due`: it sends heartbeats, and none is late yet.
   */
  absence: 'sure' | 'late' | 'likely' | 'due' | null;
  /** The fewest servers that make a group with it. */
  minCount: number;
}

interface SilentGroup<Server> {
  /** The server whose alert stands for the group. Without one, it is too early to tell. */
  lead?: Server;
  members: Server[];
  since: number;
}

export const isMissed = ({ absence }: Pick<Unheard, 'absence'>): boolean =>
  absence !== null && absence !== 'due';

/** The servers that are missed, and have not been heard from since about `since`. */
export const missedSince = <Server extends Unheard>(servers: readonly Server[], since: number): Server[] =>
  servers.filter((one) => isMissed(one) && one.lastSeenAt <= since + TOGETHER_MS);

/** The group around the server that fell silent first, of those that a rule would fire on now. */
export function findSilentGroup<Server extends Unheard>(
  servers: readonly Server[],
  canLead: (server: Server) => boolean,
  now: number,
): SilentGroup<Server> | undefined {
  const sure = servers
    .filter(({ absence }) => absence === 'sure')
    .toSorted((a, b) => a.lastSeenAt - b.lastSeenAt);
  for (const { lastSeenAt: since, minCount } of sure) {
    const active = servers.filter(({ lastSeenAt }) => lastSeenAt >= since - TOGETHER_MS);
    const members = missedSince(active, since);
    const plain = members.filter(({ absence }) => absence !== 'likely');
    // Calls also end together at the close of a working day, so a few missed calls count only if most servers are silent.
    if (plain.length >= minCount || (members.length >= minCount && 2 * members.length >= active.length)) {
      const lead = sure.find((one) => members.includes(one) && canLead(one));
      if (lead) return { lead, members, since: lead.lastSeenAt };
    }
    const undecided = active.filter(
      ({ absence, lastSeenAt }) => absence === 'due' && lastSeenAt <= since + SECOND,
    );
    if (now - since < HEARTBEATS_DUE_MS && members.length + undecided.length >= minCount)
      return { members, since };
  }
  return undefined;
}
