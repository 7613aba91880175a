import { trace } from '@opentelemetry/api';
import { TOOL_CALL } from '../../../protocol/conventions.js';
import { field } from '../../../protocol/fields.js';
import type { Call } from '../core/call.js';
import { Connection, HEADERS_READ, type HttpRequest } from '../core/connection.js';
import type { Message } from '../core/messages.js';
import type { MonitoredServer } from '../core/server.js';
import { applicationSpan, withinCall, withoutLinkingMeta } from '../core/trace-context.js';
import { checkMarked, isResumable, kindOf, stdinOf, warnOfSdkChange } from '../sdk/internals.js';
import {
  type HandlerContext,
  type Protocol,
  signalOf,
  type ToolRegistry,
  type Transport,
} from '../sdk/shapes.js';
import { safely } from '../warn.js';
import { noteDuplicateSpan } from './duplicate-span.js';
import { contextFor, watchHandler } from './handlers.js';
import { localAccess, settleFailedStart } from './tasks.js';

export type InstrumentedServer = MonitoredServer & { protocol: Protocol; tools: ToolRegistry | undefined };

/** Reads what a transport says about a message: `request` in SDK 2.x, and `requestInfo` in 1.x. */
function httpRequestOf(extra: unknown, resumable: boolean): HttpRequest {
  const request = field(extra, 'request') as Partial<Request> | undefined;
  const headers = request?.headers
    ? Object.fromEntries(HEADERS_READ.map((name) => [name, request.headers?.get(name)]))
    : field(extra, 'requestInfo', 'headers');
  // On a 2.x session the SDK ignores a closed socket, but without resumption no reply can follow one.
  return { headers, closed: resumable ? undefined : request?.signal };
}

/** The server's adapter. It hooks an SDK's transport in place, since the SDKs check the classes of transports. */
export class SdkConnection extends Connection<InstrumentedServer> {
  hasReceived = false;
  /** How often the SDK has looked up its `tools/call` handler, which it should do as it receives each call. */
  handlerLookUps = 0;
  readonly #notLookedUp = new WeakSet<Call>();

  constructor(server: InstrumentedServer, transport: Transport) {
    const clientInfo = (): unknown => server.protocol.getClientVersion?.();
    const { onmessage, onclose } = transport;
    const toServer = (message: Message): void => onmessage?.call(transport, message);
    super(server, {
      transport: kindOf(transport),
      send: transport.send.bind(transport),
      toServer,
      clientInfo,
    });
    const resumable = isResumable(transport);
    // A 1.x stdio transport does not notice the end of its input.
    const stdin = stdinOf(transport);
    const left = (): void => this.callerLeft();
    stdin?.once('end', left);

    transport.send = (message, options) => this.send(message, options);
    transport.onclose = () => {
      stdin?.off('end', left);
      left();
      onclose?.call(transport);
    };
    const take: NonNullable<Transport['onmessage']> = (message, extra) => {
      if (!this.questions.fromCaller(message)) return;
      const call = safely(() => this.receive(message, extra ? httpRequestOf(extra, resumable) : undefined));
      if (!call) return onmessage?.call(transport, message, extra);
      noteDuplicateSpan(call);
      if (this.answerItself(call, message)) return;
      // If the shim exports nothing, the application's span stands for the call on the dashboard, and needs the link.
      const request = (server.monitor.queue.exports && safely(() => withoutLinkingMeta(message))) || message;
      const lookUps = this.handlerLookUps;
      withinCall(call.span, () => onmessage?.call(transport, request, extra));
      if (message.method !== TOOL_CALL || this.handlerLookUps > lookUps) return;
      this.#notLookedUp.add(call);
      const { timeoutMs } = call.policy;
      if (timeoutMs) setTimeout(() => call.ending ?? this.#checkBypass(call), timeoutMs).unref();
    };
    transport.onmessage = (message, extra) => {
      this.hasReceived = true;
      this.backlog.pass(message, () => take(message, extra));
    };
  }

  /** Runs the SDK's `tools/call` handler as the open call with this id. Returns nothing if there is no such call. */
  handle(
    id: unknown,
    context: HandlerContext,
    handler: (context: HandlerContext) => unknown,
  ): Promise<unknown> | undefined {
    const call = this.open.get(id)?.find((open) => open.request.method === TOOL_CALL && !open.hasRun);
    if (!call) return undefined;
    noteDuplicateSpan(call);
    const { tools, monitor, protocol, options } = this.server;
    safely(() => {
      call.span.adopt(applicationSpan());
      if (monitor.queue.exports) checkMarked(trace.getActiveSpan());
      if (call.request.registered) call.handler.watched = watchHandler(tools?.[call.request.tool ?? '']);
    });
    const work = (signal: AbortSignal): unknown => handler(contextFor(call, context, signal));
    const release = (): void => this.release(call);
    if (!call.task || !('form' in call.task)) return call.run(signalOf(context), work, release);

    call.task.accessTo = (taskId) => localAccess(protocol, context, taskId, !options.ephemeral);
    const start = async (signal: AbortSignal): Promise<unknown> => {
      try {
        return await work(signal);
      } catch (error) {
        safely(() => settleFailedStart(call, error));
        throw error;
      }
    };
    return call.run(signalOf(context), start, release);
  }

  /** Lets the handler of a request that is not a tool's find its call. */
  tie({ id, method }: Message, context: HandlerContext): HandlerContext {
    const call = this.open.get(id)?.findLast((open) => open.request.method === method);
    return call ? contextFor(call, context, signalOf(context)) : context;
  }

  protected override settle(reply: Message): Call | undefined {
    // A tracer that hooked the transport before the shim did begins its span after the shim has seen the request.
    noteDuplicateSpan(this.open.get(reply.id)?.[0]);
    const call = super.settle(reply);
    if (!call) return undefined;
    if (reply.result) this.#checkBypass(call);
    const { handler, ending } = call;
    if (handler.watched && !handler.entered && ending?.outcome === 'ok' && !ending.inputRequired)
      warnOfSdkChange("a tool's handler");
    return call;
  }

  /** If a call has a result or is past its deadline, and never reached `handle`, the SDK has bypassed the shim. */
  #checkBypass(call: Call): void {
    if (!this.#notLookedUp.has(call) || call.hasRun) return;
    warnOfSdkChange('_requestHandlers');
    // The span must not declare a deadline that was not enforced.
    call.policy.timeoutMs = undefined;
  }
}
