import { field } from '../../../protocol/fields.js';
import type { Call } from '../call.js';
import { inWords } from '../duration.js';
import { processWide } from '../process-wide.js';
import { timeoutReply, unavailableReply } from '../replies.js';
import { safely } from '../warn.js';
import { handlerKeyOf } from './internals.js';
import { type HandlerContext, signalOf, type ToolRegistry, withSignal } from './shapes.js';

/** The SDKs copy a handler's context on its way in, but the signal stays the same object. */
const callsBySignal = processWide('calls', () => new WeakMap<AbortSignal, Call>());
const watchers = processWide('watchers', () => new WeakSet<object>());

export function callOf(context: HandlerContext): Call | undefined {
  return callsBySignal.get(signalOf(context));
}

/**
 * Wraps the author's own handler, the one place that sees its exception: the SDKs turn that, and bad
 * arguments too, into the same `isError`. Done at each call, since tools are added and updated at any time.
 * Returns whether it could.
 */
export function watchHandler(tools: ToolRegistry, name: string): boolean {
  const tool = tools[name];
  const key = tool && handlerKeyOf(tool);
  if (!tool || !key) return false;
  const handler = tool[key] as (...args: unknown[]) => unknown;
  if (watchers.has(handler)) return true;

  async function watched(this: unknown, ...args: unknown[]): Promise<unknown> {
    const trace = safely(() => callOf(args.at(-1) as HandlerContext))?.handler;
    if (trace) trace.entered = true;
    try {
      return await handler.apply(this, args);
    } catch (error) {
      if (trace) trace.thrown = { error };
      throw error;
    }
  }
  watchers.add(watched);
  tool[key] = watched;
  return true;
}

interface Deadline {
  signal: AbortSignal;
  /** Resolves with the reply if the deadline passes while the caller still waits. */
  passed: Promise<unknown>;
  clear(): void;
}

function startDeadline(call: Call, timeoutMs: number, callerSignal: AbortSignal): Deadline {
  const controller = new AbortController();
  const relay = (): void => controller.abort(callerSignal.reason);
  if (callerSignal.aborted) relay();
  else callerSignal.addEventListener('abort', relay, { once: true });

  let timer: NodeJS.Timeout;
  const passed = new Promise((resolve) => {
    const check = (): void => {
      // Timers count from the start of the event loop's turn, and so can fire early.
      const left = call.startedAt + timeoutMs - call.monitor.now();
      if (left > 0) {
        timer = setTimeout(check, Math.ceil(left)).unref();
        return;
      }
      safely(() => call.end({ outcome: 'timeout' }));
      resolve(timeoutReply(call.request.tool ?? '', timeoutMs));
      controller.abort(
        new DOMException(`The tool's deadline of ${inWords(timeoutMs)} passed`, 'TimeoutError'),
      );
    };
    check();
  });
  return { signal: controller.signal, passed, clear: () => clearTimeout(timer) };
}

/** Runs a `tools/call` under its breaker and deadline. The SDK encodes whatever this returns. */
export async function dispatch(
  call: Call,
  context: HandlerContext,
  handle: (context: HandlerContext) => unknown,
  onWorkEnd: () => void,
): Promise<unknown> {
  const refusal = safely(() => call.admit());
  if (refusal) {
    call.settle({ outcome: 'rejected' });
    return unavailableReply(
      call.request.side === 'proxy'
        ? `Server "${call.monitor.spans.serverName}"`
        : `Tool "${call.request.tool ?? ''}"`,
      refusal.retryInMs,
      refusal.probing,
    );
  }

  call.workStarted();
  const { timeoutMs } = call.policy;
  const deadline = timeoutMs ? startDeadline(call, timeoutMs, signalOf(context)) : undefined;
  const guarded = deadline ? withSignal(context, deadline.signal) : context;
  callsBySignal.set(signalOf(guarded), call);

  const work = (async () => {
    let outcome: 'ok' | 'error' = 'error';
    try {
      const result = await handle(guarded);
      if (field(result, 'isError') !== true) outcome = 'ok';
      return result;
    } catch (error) {
      call.handler.thrown ??= { error };
      throw error;
    } finally {
      deadline?.clear();
      safely(() => call.workEnded(outcome));
      onWorkEnd();
    }
  })();

  return deadline ? Promise.race([deadline.passed, work]) : work;
}
