/** How the guard's deadline combines with the limits that the caller passes to the SDK. */
import { MAX_DELAY_MS } from '../checks.js';

export interface RequestOptions {
  signal?: AbortSignal;
  timeout?: number;
  resetTimeoutOnProgress?: boolean;
  maxTotalTimeout?: number;
  onprogress?: unknown;
  task?: unknown;
}

/** A limit for `fetch` that falls just after the guard's deadline. */
export const justAfter = (deadlineMs: number): number => Math.min(deadlineMs + 1_000, MAX_DELAY_MS);

/** The SDK's timer cannot pause, so under the guard's deadline it keeps only a limit that the caller set. */
export const sdkTimeoutOf = (
  guardMs: number | undefined,
  given: RequestOptions | undefined,
): number | undefined => given?.timeout ?? (guardMs && MAX_DELAY_MS);

/**
 * `declaredMs` is the longest that the call can run. `timeoutMs` is set if the guard must time it, and `isGuards`
 * if that limit is the guard's own and not the caller's.
 */
export function limitsOf(
  guardMs: number | undefined,
  given: RequestOptions | undefined,
  defaultMs: number | undefined,
): { declaredMs?: number; timeoutMs?: number; isGuards?: boolean } {
  // A `timeout` that progress resets does not limit the whole call.
  const resets = given?.resetTimeoutOnProgress && given.onprogress;
  const callerMs = resets ? given.maxTotalTimeout || undefined : given?.timeout;
  if (guardMs === undefined) return { declaredMs: resets ? callerMs : (callerMs ?? defaultMs) };
  if (guardMs < (callerMs ?? Infinity)) return { timeoutMs: guardMs, isGuards: true };
  // The SDK keeps a plain `timeout` on time itself, but looks at `maxTotalTimeout` only when progress arrives.
  return resets ? { timeoutMs: callerMs } : { declaredMs: callerMs };
}
