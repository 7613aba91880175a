import { META, TOOL_CALL } from '../../../protocol/conventions.js';
import { field, textField } from '../../../protocol/fields.js';
import { scrub } from '../../../protocol/scrub.js';
import type { Call, RequestFacts, TransportKind } from '../call.js';
import { isDeclared, readDeclared } from '../jobs/declared.js';
import type { Monitor } from '../monitor.js';
import type { InstrumentOptions } from '../options.js';
import { hasAuto, isGuarded, policyFor } from '../policy.js';
import { type Progress, PROGRESS_METHOD, ProgressChannel } from '../progress-channel.js';
import { instance } from '../span-source.js';
import { tunerFor } from '../tuning/tuner.js';
import { type Verdict, verdictOfCancel, verdictOfReply } from '../verdict.js';
import { type WaitTools, withWaitMarks } from '../wait-tools.js';
import { safely } from '../warn.js';
import { isResumable, kindOf, reportLoss, serverInfoOf, stdinOf } from './internals.js';
import { ProgressTokens } from './progress-tokens.js';
import {
  CLIENT_INFO,
  type Message,
  progressTokenOf,
  type Protocol,
  PROTOCOL_VERSION,
  type ToolRegistry,
  type Transport,
} from './shapes.js';
import { parentOfIncoming, withinCall, withoutLinkingMeta } from './trace-context.js';

const DEFAULT_EPHEMERAL_FLUSH_MS = 500;
const MAX_CLIENT_LENGTH = 100;
const CALLER_LEFT: Verdict = { outcome: 'disconnected', unexplained: true };

/** An instrumented server object. */
export interface Served {
  protocol: Pick<Protocol, 'getClientVersion'>;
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
  readonly #tokens = new ProgressTokens();
  /** Replies that wait for a gap after their progress. */
  readonly #held = new Set<Promise<void>>();
  readonly #claimed = new WeakSet<Call>();
  readonly #kind: TransportKind;
  readonly #resumable: boolean;
  readonly #send: Transport['send'];
  #client?: { info: unknown; named: RequestFacts['client'] };
  #protocolVersion?: string;
  /** Tool calls for which the SDK did not look in its handler map, as it took them. */
  readonly #bypassed = new WeakSet<Call>();
  #lookUps = 0;
  #hasHeard = false;

  constructor(
    private readonly served: Served,
    transport: Transport,
  ) {
    this.#kind = served.relayed?.transport ?? kindOf(transport);
    this.#resumable = isResumable(transport);
    this.#send = transport.send.bind(transport);
    const { onmessage, onclose } = transport;
    // A 1.x stdio transport does not notice the end of its input.
    const stdin = stdinOf(transport);
    const left = (): void => safely(() => this.#callerLeft());
    stdin?.once('end', left);

    transport.onmessage = (message, extra) => {
      this.#hasHeard = true;
      const call = safely(() => this.#received(message, extra));
      if (!call) return onmessage?.call(transport, message, extra);
      // Where another span stands for the call on the dashboard, it needs the guard's trace.
      const isLast = !served.relayed && served.monitor.queue.exports;
      const request = (isLast && safely(() => withoutLinkingMeta(message))) || message;
      const lookUps = this.#lookUps;
      withinCall(call.span, () => onmessage?.call(transport, request, extra));
      if (call.request.method === TOOL_CALL && this.#lookUps === lookUps && !served.relayed)
        this.#suspectBypass(call);
    };
    transport.onclose = () => {
      stdin?.off('end', left);
      left();
      onclose?.call(transport);
    };
    transport.send = (message, options) => {
      if (message.method === PROGRESS_METHOD) return this.#sendProgress(message, options);
      this.#tokens.noteTaskEnd(message);
      const call = message.method === undefined ? safely(() => this.#replied(message)) : undefined;
      return call ? this.#sendReply(call, message, options) : this.#send(message, options);
    };
    if (hasAuto(served.options)) tunerFor(served);
    served.monitor.connected(
      this.#kind,
      served.options.ephemeral ?? false,
      serverInfoOf(served.protocol).version,
    );
  }

  /** Whether any message has come this way. */
  get hasHeard(): boolean {
    return this.#hasHeard;
  }

  /** The SDK has asked for its `tools/call` handler. */
  noteLookUp(): void {
    this.#lookUps++;
  }

  /** The call that the SDK is about to hand to its `tools/call` handler. */
  claim(id: unknown): Call | undefined {
    const call = this.#open
      .get(id)
      ?.find((open) => open.request.method === TOOL_CALL && !this.#claimed.has(open));
    if (call) this.#claimed.add(call);
    return call;
  }

  /** The handler has returned. Once the caller has its answer too, the token means nothing. */
  release(call: Call): void {
    if (call.ending) this.#tokens.close(call);
  }

  /** Resolves once the replies that are held back have been sent. */
  async repliesSent(): Promise<void> {
    await Promise.allSettled(this.#held);
  }

  /** The SDK may yet hand the call over, or refuse it. A result or a passed deadline without that shows a bypass. */
  #suspectBypass(call: Call): void {
    this.#bypassed.add(call);
    const { timeoutMs } = call.policy;
    if (timeoutMs) setTimeout(() => call.ending ?? this.#checkBypass(call), timeoutMs).unref();
  }

  #checkBypass(call: Call): void {
    if (!this.#bypassed.has(call) || this.#claimed.has(call)) return;
    reportLoss('_requestHandlers');
    // The span must not declare a deadline that nothing kept.
    call.policy.timeoutMs = undefined;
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
    this.#tokens.open(call);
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
      serverVersion: serverInfoOf(protocol).version,
      protocolVersion:
        textField(params, '_meta', PROTOCOL_VERSION) ??
        this.#protocolVersion ??
        textField(extra, 'requestInfo', 'headers', 'mcp-protocol-version') ??
        (field(extra, 'request', 'headers') as Headers | undefined)?.get('mcp-protocol-version') ??
        undefined,
      transport: this.#kind,
      parent: parentOfIncoming(params, extra),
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
    this.#tokens.answered(call, reply.result);
    if (!call.working) this.release(call);
    if (reply.result) this.#checkBypass(call);
    const { watched, entered } = call.handler;
    if (watched && !entered && call.ending?.verdict.outcome === 'ok' && !call.ending.verdict.inputRequired)
      reportLoss("a tool's handler");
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

  #sendReply(call: Call, reply: Message, options: object | undefined): Promise<void> {
    const { progress } = call;
    // A server that only observes answers for the timing of nothing but its own notifications.
    if (!progress.used && !(progress.heard && isGuarded(this.served.options)))
      return this.#writeReply(call, reply, options);
    const sent = progress.drain().then(() => this.#writeReply(call, reply, options));
    this.#held.add(sent);
    return sent.finally(() => this.#held.delete(sent));
  }

  async #writeReply(call: Call, reply: Message, options: object | undefined): Promise<void> {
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
    if (request.asksIdentity && (environment !== undefined || name !== serverInfoOf(protocol).name))
      result = {
        ...(result as object),
        _meta: { ...(field(result, '_meta') as object), [META.identity]: { name, environment } },
      };
    return result === reply.result ? reply : { ...reply, result };
  }

  #sendProgress(message: Message, options: object | undefined): Promise<void> {
    const token = field(message.params, 'progressToken');
    const holder = this.#tokens.callOf(token);
    const sender = field(options, 'relatedRequestId');
    // A caller may use a token again once its call has ended, while the earlier handler still reports on it.
    const call = sender === undefined || sender === holder?.request.id ? holder : undefined;
    const update = message.params as Progress;
    const progress = call?.progress.observe(update);
    const isLate = holder ? !call || !!call.ending : this.#tokens.isSpent(token);
    // Some hosts drop a server that reports on a call that is over.
    if (isLate && isGuarded(this.served.options)) return Promise.resolve();
    if (!call) return this.#send(message, options);
    return this.#send(
      progress === update.progress ? message : { ...message, params: { ...update, progress } },
      options,
    );
  }

  #cutOff(call: Call, verdict: Verdict): void {
    call.end(verdict);
    if (!call.working) this.release(call);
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
