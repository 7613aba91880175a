/** Ties the user's tool handlers to their calls. */
import type { Call } from '../core/call.js';
import { processWide } from '../process-wide.js';
import { handlerSlotOf } from '../sdk/internals.js';
import { type HandlerContext, signalOf, withSignal } from '../sdk/shapes.js';
import { safely } from '../warn.js';

// The SDKs copy a handler's context on its way in, but not its signal, so the signal carries the call.
// A WeakMap would keep every call in memory until the next full garbage collection.
const CALL = processWide('call key', () => Symbol('tailwatch-mcp call'));
const watchers = processWide('watchers', () => new WeakSet<object>());

export const callOf = (context: HandlerContext): Call | undefined => Reflect.get(signalOf(context), CALL);

/** The context to run a call's handler with, from which `callOf` finds the call. */
export function contextFor(call: Call, context: HandlerContext, signal: AbortSignal): HandlerContext {
  Reflect.set(signal, CALL, call);
  return signal === signalOf(context) ? context : withSignal(context, signal);
}

/**
 * Wraps a tool's own handler to see its exceptions, which the SDKs turn into the same `isError` result as bad
 * arguments. It is tried at each call, since tools can be updated at any time. Returns whether it worked.
 */
export function watchHandler(tool: Record<string, unknown> | undefined): boolean {
  const [holder, key] = (tool && handlerSlotOf(tool)) ?? [];
  if (!holder || !key) return false;
  const handler = holder[key] as (...args: unknown[]) => unknown;
  if (watchers.has(handler)) return true;

  async function watched(this: unknown, ...args: unknown[]): Promise<unknown> {
    const state = safely(() => callOf(args.at(-1) as HandlerContext))?.handler;
    if (state) state.entered = true;
    try {
      return await handler.apply(this, args);
    } catch (error) {
      if (state) state.thrown = { error };
      throw error;
    }
  }
  watchers.add(watched);
  return Reflect.set(holder, key, watched);
}
