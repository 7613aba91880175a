import type { ProbeFailure, ProbeRow } from '../db/probe-schema';

/** How a server's probe stands now. */
export interface ProbeState {
  /** False before the first result, and while Tailwatch has not been probing. */
  isFresh: boolean;
  /** When the newest probe began. */
  at: number;
  /** How many have failed in a row. */
  failures: number;
  /** Set if the newest one failed. `since` is when the first of the run began. */
  failure?: ProbeFailure & { since: number };
}

export function probeStateOf(row: ProbeRow | undefined, now: number): ProbeState | undefined {
  if (!row) return undefined;
  const { lastAt, freshUntil, failures, failingSince: since, lastFailure } = row;
  return {
    isFresh: now <= (freshUntil ?? 0),
    at: lastAt ?? 0,
    failures,
    failure: lastFailure && since !== null ? { ...lastFailure, since } : undefined,
  };
}
