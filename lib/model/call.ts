import type { Outcome } from '../../protocol/conventions';

/** One request, however many spans describe it. */
export interface Call {
  serverId: number;
  seriesId: number;
  toolCall: boolean;
  wait: boolean;
  /** It counts, but its duration is not known. */
  untimed?: boolean;
  /** None of its spans could have shown a timeout. */
  blind?: boolean;
  outcome: Outcome;
  /** A `client_timeout` that was read from the moment at which the caller left. */
  inferred: boolean;
  endedAt: number;
  durationMs: number;
  /** How long the handler worked on after the call was cut off. */
  overrunMs: number;
  /** When a handler that worked on had its result. */
  finishedMs?: number;
  firstProgressMs?: number;
  /** Who made a tool call, the deadline that it declared, and whether it left in a way that a deadline could explain. */
  caller?: { client: string; limitMs: number | null; left: 'said' | 'unsaid' | undefined };
}
