import { Readable } from 'node:stream';
import { context } from '@opentelemetry/api';
import type { Call, RequestFacts, TransportKind } from '../call.js';
import { META, TOOL_CALL } from '../conventions.js';
import { field, textField } from '../fields.js';
import { isDeclared, readDeclared } from '../jobs/declared.js';
import type { Monitor } from '../monitor.js';
import type { InstrumentOptions } from '../options.js';
import { hasAuto, policyFor } from '../policy.js';
import { type Progress, PROGRESS_METHOD, ProgressChannel } from '../progress-channel.js';
import { scrub } from '../scrub.js';
import { instance } from '../span-source.js';
import { tunerFor } from '../tuning/tuner.js';
import { type Verdict, verdictOfCancel, verdictOfReply } from '../verdict.js';
import { type WaitTools, withWaitMarks } from '../wait-tools.js';
import { safely } from '../warn.js';
import {
  CLIENT_INFO,
  isResumable,
  kindOf,
  type Message,
  progressTokenOf,
  type Protocol,
  PROTOCOL_VERSION,
  type ToolRegistry,
  type Transport,
} from './shapes.js';
import { traceParentOf } from './trace-parent.js';

const DEFAULT_EPHEMERAL_FLUSH_MS = 500;
const MAX_CLIENT_LENGTH = 100;
const CALLER_LEFT: Verdict = { outcome: 'disconnected', unexplained: true };

/** An instrumented server object. */
export interface Served {
  protocol: Pick<Protocol, '_serverInfo' | 'getClientVersion'>;
  tools: ToolRegistry | undefined;
  options: InstrumentOptions;
  monitor: Monitor;
  /** Set when the server is another process, behind this one. */
  relayed?: { waitTools: WaitTools; transport: TransportKind };
}

/** Follows the messages of one transport. It hooks it in place, since the SDKs check transports' classes. */
export class Connection {
  /** Requests that await a reply. A list, because a careless client can reuse an id. */
  readonly #open = new Map<unknown, Call[]>();
  readonly #byToken = new Map<unknown, Call>();
  readonly #claimed = new WeakSet<Call>();
  readonly #kind: TransportKind;
  readonly #resumable: boolean;
  readonly #send: Transport['send'];
  #client?: { info: unknown; named: RequestFacts['client'] };
  #protocolVersion?: string;

  constructor(
    private readonly served: Served,
    transport: Transport,
  ) {
    this.#kind = served.relayed?.transport ?? kindOf(transport);
    this.#resumable = isResumable(transport);
    this.#send = transport.send.bind(transport);
    const { onmessage, onclose } = transport;
    // A 1.x stdio transport does not notice the end of its input.
    const stdin = field(transport, '_stdin');
    const left = (): void => safely(() => this.#callerLeft());
    if (stdin instanceof Readable) stdin.once('end', left);

    transport.onmessage = (message, extra) => {
      const call = safely(() => this.#received(message, extra));
      const deliver = (): void => onmessage?.call(transport, message, extra);
      if (call) context.with(call.span.contextWithin(context.active()), deliver);
      else deliver();
    };
    transport.onclose = () => {
      if (stdin instanceof Readable) stdin.off('end', left);
      left();
      onclose?.call(transport);
    };
    transport.send = (message, options) => {
      if (message.method === PROGRESS_METHOD) return this.#sendProgress(message, options);
      const call = message.method === undefined ? safely(() => this.#replied(message)) : undefined;
      return call ? this.#sendReply(call, message, options) : this.#send(message, options);
    };
    if (hasAuto(served.options)) tunerFor(served);
    served.monitor.connected(
      this.#kind,
      served.options.ephemeral ?? false,
      served.protocol._serverInfo?.version,
    );
  }

  /** The call that the SDK is about to hand to its `tools/call` handler. */
  claim(id: unknown): Call | undefined {
    const call = this.#open
      .get(id)
      ?.find((open) => open.request.method === TOOL_CALL && !this.#claimed.has(open));
    if (call) this.#claimed.add(call);
    return call;
  }

  /** Once the handler has returned, its token means nothing. */
  release(call: Call): void {
    if (this.#byToken.get(call.progress.token) === call) this.#byToken.delete(call.progress.token);
  }

  #received(message: Message, extra: unknown): Call | undefined {
    const { id, method, params } = message;
    if (method === 'notifications/cancelled') {
      // Only this connection's own requests: on stateless HTTP a stray cancel's id is other clients' too.
      const call = this.#take(field(params, 'requestId'));
      if (call) this.#cutOff(call, verdictOfCancel(field(params, 'reason')));
    }
    // A subscription stays open on purpose, so its length says nothing.
    if (id === undefined || typeof method !== 'string' || method === 'subscriptions/listen') return undefined;

    const { monitor, options } = this.served;
    const request = this.#describe(id, method, params, extra);
    const { tool } = request;
    const policy =
      tool === undefined
        ? {}
        : policyFor(options, tool, request.wait, (auto) =>
            tunerFor(this.served).valueOf({ kind: 'tool', name: tool, setting: 'timeoutMs' }, auto),
          );
    const progress = new ProgressChannel(
      progressTokenOf(params),
      (notification) => this.#send({ jsonrpc: '2.0', ...notification }, { relatedRequestId: id }),
      monitor.now,
    );
    const call = monitor.begin(request, policy, progress);
    if (request.wait) this.#noteDeclaredJob(call);
    this.#open.set(id, [...(this.#open.get(id) ?? []), call]);
    if (progress.token !== undefined) this.#byToken.set(progress.token, call);
    // On a 2.x session the SDK ignores a closed socket, but without resumption no reply can follow one.
    const socket = this.#resumable
      ? undefined
      : (field(extra, 'request', 'signal') as AbortSignal | undefined);
    socket?.addEventListener('abort', () => safely(() => call.ending ?? this.#cutOff(call, CALLER_LEFT)));
    if (policy.keepAliveMs) progress.keepAliveEvery(policy.keepAliveMs, this.#kind !== 'stdio');
    return call;
  }

  #describe(id: string | number, method: string, params: unknown, extra: unknown): RequestFacts {
    const { protocol, tools, options, relayed } = this.served;
    const tool = method === TOOL_CALL ? textField(params, 'name') : undefined;
    const registered = tools && tool !== undefined ? Object.hasOwn(tools, tool) : undefined;
    const offered =
      method === 'initialize' ? field(params, 'clientInfo') : field(params, '_meta', CLIENT_INFO);
    return {
      id,
      method,
      side: relayed ? 'proxy' : 'server',
      tool,
      registered,
      wait:
        tool !== undefined &&
        (field(tools, tool, '_meta', META.wait) === true ||
          !!relayed?.waitTools.has(tool) ||
          !!options.jobs?.some((job) => job.wait === tool)),
      asksIdentity: field(params, '_meta', META.identity) === true,
      args: field(params, 'arguments'),
      client: this.#nameClient(offered ?? protocol.getClientVersion?.()),
      serverVersion: protocol._serverInfo?.version,
      protocolVersion:
        textField(params, '_meta', PROTOCOL_VERSION) ??
        this.#protocolVersion ??
        textField(extra, 'requestInfo', 'headers', 'mcp-protocol-version') ??
        (field(extra, 'request', 'headers') as Headers | undefined)?.get('mcp-protocol-version') ??
        undefined,
      transport: this.#kind,
      parent: traceParentOf(params, extra),
    };
  }

  /** Some clients put a URL or a command line in their name. */
  #nameClient(info: unknown): RequestFacts['client'] {
    if (!this.#client || this.#client.info !== info) {
      const clean = (key: string): string | undefined =>
        scrub(textField(info, key) ?? '', MAX_CLIENT_LENGTH) || undefined;
      this.#client = { info, named: { name: clean('name'), version: clean('version') } };
    }
    return this.#client.named;
  }

  #take(id: unknown): Call | undefined {
    const calls = this.#open.get(id) ?? [];
    const [call] = calls.splice(
      Math.max(
        0,
        calls.findIndex((open) => !open.working),
      ),
      1,
    );
    if (calls.length === 0) this.#open.delete(id);
    if (call && !call.working) this.release(call);
    return call;
  }

  #replied(reply: Message): Call | undefined {
    const call = this.#take(reply.id);
    if (!call) return undefined;
    const { method, tool } = call.request;
    if (method === 'initialize') {
      this.#protocolVersion = textField(reply.result, 'protocolVersion');
      call.request.protocolVersion = this.#protocolVersion;
    }
    const nameless = method === TOOL_CALL && tool === undefined;
    call.settle(nameless ? { outcome: 'caller_error' } : verdictOfReply(reply, call.handler));
    const ran = !['caller_error', 'rejected'].includes(call.ending?.verdict.outcome ?? '');
    if (ran) this.#noteDeclaredJob(call, reply.result);
    else call.span.annotate(undefined);
    return call;
  }

  /** A wait is noted before its reply too, since its caller may leave first. */
  #noteDeclaredJob(call: Call, result?: unknown): void {
    const { jobs } = this.served.options;
    const { tool, args } = call.request;
    if (!jobs || tool === undefined || !isDeclared(jobs, tool)) return;
    const attributes = safely(() =>
      readDeclared(jobs, { tool, args, result, instance: this.#kind === 'stdio' ? instance : undefined }),
    );
    call.span.annotate(attributes);
  }

  async #sendReply(call: Call, reply: Message, options: object | undefined): Promise<void> {
    // A function can be frozen as soon as its reply is out.
    if (this.served.options.ephemeral) await this.#export(call);
    try {
      await this.#send(this.#marked(call, reply), options);
    } catch (error) {
      safely(() => call.report(true));
      throw error;
    }
    safely(() => call.report());
  }

  /** Adds what a caller's own shim must know: which tools are hand-written waits, and whom to report its calls under. */
  #marked({ request }: Call, reply: Message): Message {
    const { options, monitor, protocol } = this.served;
    let { result } = reply;
    if (!result) return reply;
    const waits =
      request.method === 'tools/list' ? (options.jobs ?? []).flatMap((job) => job.wait ?? []) : [];
    if (waits.length > 0) result = withWaitMarks(result, waits);
    const { name, environment } = monitor.server;
    if (request.asksIdentity && (environment !== undefined || name !== protocol._serverInfo?.name))
      result = {
        ...(result as object),
        _meta: { ...(field(result, '_meta') as object), [META.identity]: { name, environment } },
      };
    return result === reply.result ? reply : { ...reply, result };
  }

  #sendProgress(message: Message, options: object | undefined): Promise<void> {
    const call = this.#byToken.get(field(message.params, 'progressToken'));
    if (!call) return this.#send(message, options);
    const update = message.params as Progress;
    const progress = call.progress.observe(update);
    // The shim has answered for this handler, and some hosts drop a server that reports on a finished call.
    if (call.ending?.verdict.outcome === 'timeout') return Promise.resolve();
    return this.#send(
      progress === update.progress ? message : { ...message, params: { ...update, progress } },
      options,
    );
  }

  #cutOff(call: Call, verdict: Verdict): void {
    call.end(verdict);
    if (this.served.options.ephemeral) void this.#export(call);
  }

  #callerLeft(): void {
    for (const id of this.#open.keys()) {
      for (let call = this.#take(id); call; call = this.#take(id)) {
        this.#cutOff(call, CALLER_LEFT);
      }
    }
  }

  async #export(call: Call): Promise<void> {
    const { monitor, options } = this.served;
    safely(() => {
      call.report();
      monitor.beatIfChanged();
    });
    const { failing } = monitor.queue;
    const flushed = monitor.queue.flush(options.flushTimeoutMs ?? DEFAULT_EPHEMERAL_FLUSH_MS);
    // A dashboard that is down must not slow every reply.
    if (!failing) await flushed;
  }
}
