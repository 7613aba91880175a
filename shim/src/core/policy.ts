import { type AutoMs, isAuto } from './auto-ms.js';
import type { BreakerRules } from './breaker.js';
import { optionsOfTool } from './control/bounds.js';
import type { BreakerOptions, InstrumentOptions, ToolOptions } from './options.js';

// SDK 2.x gives a person as long to answer one round.
const DEFAULT_CALLER_WAIT_MS = 600_000;

type BreakerPolicy = BreakerRules & Pick<BreakerOptions, 'isFailure'>;

/** The settings that apply to one call. */
export interface Policy {
  timeoutMs?: number;
  /** A limit that something other than the shim enforces. The span declares it in place of `timeoutMs`. */
  declaredMs?: number;
  /** The deadline follows the advice. */
  auto?: boolean;
  autoBounds?: Pick<AutoMs, 'min' | 'max'>;
  /** This call's auto deadline is longer than the others'. */
  isTrial?: boolean;
  maxCallerWaitMs?: number;
  taskTimeoutMs?: number;
  budgetMs?: number;
  breaker?: BreakerPolicy;
  keepAliveMs?: number;
  /** The circuit is open by hand for this much longer. */
  refusedForMs?: number;
  /** An override refuses the call, or has set its deadline. */
  isOverridden?: boolean;
}

function breakerFor(server: ToolOptions['breaker'], tool: ToolOptions['breaker']): BreakerPolicy | undefined {
  if (!(tool ?? server)) return undefined;
  const own = typeof tool === 'object' ? tool : {};
  const inherited = typeof server === 'object' ? server : {};
  const windowCalls = own.windowCalls ?? inherited.windowCalls;
  const minCalls = own.minCalls ?? inherited.minCalls ?? Math.min(20, windowCalls ?? 20);
  return {
    failures: own.failures ?? inherited.failures ?? 5,
    cooldownMs: own.cooldownMs ?? inherited.cooldownMs ?? 30_000,
    failureRatio: own.failureRatio ?? inherited.failureRatio,
    windowCalls: Math.max(windowCalls ?? 50, minCalls),
    minCalls,
    isFailure: own.isFailure ?? inherited.isFailure,
  };
}

/** A wait tool blocks on purpose, so only a deadline or breaker set on the tool itself applies to it. */
export function policyFor(
  options: InstrumentOptions,
  tool: string,
  isWaitTool = false,
  tune: (auto: AutoMs) => number = ({ initial }) => initial,
): Policy {
  const own = optionsOfTool(options, tool);
  const server: ToolOptions = isWaitTool ? {} : options;
  const timeout = own.timeoutMs ?? server.timeoutMs;
  return {
    timeoutMs: isAuto(timeout) ? tune(timeout) : timeout || undefined,
    auto: isAuto(timeout),
    maxCallerWaitMs:
      (own.maxCallerWaitMs ?? server.maxCallerWaitMs ?? (timeout && DEFAULT_CALLER_WAIT_MS)) || undefined,
    taskTimeoutMs: (own.taskTimeoutMs ?? server.taskTimeoutMs) || undefined,
    budgetMs: (own.budgetMs ?? server.budgetMs) || undefined,
    breaker: breakerFor(server.breaker, own.breaker),
    keepAliveMs: (own.keepAliveMs ?? options.keepAliveMs) || undefined,
  };
}

/** Whether the options ask the shim to act on calls, and not only to observe them. */
export const isGuarded = (options: InstrumentOptions): boolean =>
  [options, ...Object.values(options.tools ?? {})].some(
    ({ timeoutMs, maxCallerWaitMs, breaker, keepAliveMs, control }) =>
      timeoutMs || maxCallerWaitMs || breaker || keepAliveMs || control,
  );

export const hasAuto = (options: InstrumentOptions): boolean =>
  [options, ...Object.values(options.tools ?? {})].some(({ timeoutMs }) => isAuto(timeoutMs));
