import type { Outcome } from '../../protocol/conventions';
import type { BlindSpots } from './visibility';

/** One request, however many spans describe it. */
export interface Call {
  serverId: number;
  seriesId: number;
  toolCall: boolean;
  wait: boolean;
  /** The call is counted, but its duration is not known. */
  untimed?: boolean;
  /** The kinds of failure that none of its spans could have shown. */
  blindSpots?: BlindSpots;
  outcome: Outcome;
  /** The outcome is a `client_timeout` that was inferred from when the caller left. */
  inferred: boolean;
  endedAt: number;
  /** The server's own time, without waits for the caller or freezes. So are the other times here. */
  durationMs: number;
  /** How long the handler worked on after the call was cut off. */
  overrunMs: number;
  /** How long the call took in all, if its handler finished after it was cut off. */
  finishedMs?: number;
  firstProgressMs?: number;
  /** Who made a tool call, and its declared deadline. `left` is whether it said that it timed out, or only may have. */
  caller?: { client: string; limitMs: number | null; left: 'said' | 'unsaid' | undefined };
}
