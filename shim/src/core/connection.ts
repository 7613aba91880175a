import { META, TOOL_CALL } from '../../../protocol/conventions.js';
import { field, textField } from '../../../protocol/fields.js';
import { getOrCreate } from '../collections.js';
import { safely } from '../warn.js';
import type { Call } from './call.js';
import { Backlog } from './control/backlog.js';
import { controlFor } from './control/control.js';
import { type CallEnding, endingOfCancel, endingOfReply } from './ending.js';
import { CANCEL_METHOD, CLIENT_INFO, isRequest, type Message, modernVersionOf } from './messages.js';
import { hasAuto, isGuarded } from './policy.js';
import { type Notify, PROGRESS_METHOD, ProgressChannel, progressTokenOf } from './progress-channel.js';
import { ProgressTokens } from './progress-tokens.js';
import { Questions } from './questions.js';
import { agentIn, callerOf, clientOf, type RequestFacts, type TransportKind } from './request.js';
import { markedReply, type MonitoredServer, noteDeclaredJob, policyOf } from './server.js';
import { ToolList } from './tool-list.js';
import { TaskCalls } from './tasks/calls.js';
import { answerForStandIn } from './tasks/stand-in.js';
import { parentOfIncoming } from './trace-context.js';
import { tunerFor } from './tuner.js';

const DEFAULT_EPHEMERAL_FLUSH_MS = 500;
export const CALLER_LEFT: CallEnding = { outcome: 'disconnected', unexplained: true };

export type SendOptions = { relatedRequestId?: string | number };

/** The way between one caller and the server, which an adapter provides. */
export interface CallerLink {
  transport: TransportKind;
  send(message: Message, options?: SendOptions): Promise<void>;
  /** Sends a message to the server. Another process gets `meta` added to the message's `params._meta`. */
  toServer(message: Message, meta?: Record<string, string>): void;
  /** The `clientInfo` from the caller's handshake. */
  clientInfo(): unknown;
  /** The caller's list of tools, if the caller has a connection for each request. */
  tools?: ToolList;
}

export const HEADERS_READ = ['traceparent', 'tracestate', 'mcp-protocol-version'];

/** The HTTP request that brought a message. */
export interface HttpRequest {
  /** An object with at least `HEADERS_READ`. */
  headers: unknown;
  /** Aborts once no reply can reach the caller. */
  closed?: AbortSignal;
  /** When it came, on the monitor's clock. Default: now. */
  startedAt?: number;
}

/** Turns one caller's messages into calls. Request ids and progress tokens mean something only within a connection. */
export class Connection<Server extends MonitoredServer> {
  /** The calls that await a reply, by id. Each id has a list, because a careless client can reuse one. */
  protected readonly open = new Map<unknown, Call[]>();
  /** The adapter must drop a caller's message that `questions.fromCaller` refuses. */
  protected readonly questions: Questions;
  /** An adapter whose process may have been started for one call passes its caller's messages through this. */
  readonly backlog = new Backlog(() => controlFor(this.server)?.poll?.firstAnswer());
  readonly #tools: ToolList;
  readonly #tasks: TaskCalls;
  readonly #tokens = new ProgressTokens();
  readonly #delayedReplies = new Set<Promise<void>>();
  #protocolVersion?: string;

  constructor(
    protected readonly server: Server,
    protected readonly link: CallerLink,
  ) {
    this.#tools = link.tools ?? new ToolList();
    this.questions = new Questions(
      {
        openRequests: () => [...this.open.values()].flat(),
        mayBeTasks: (id) => this.#tasks.hasAsked(id),
        toCaller: (message, relatedRequestId) => link.send(message, { relatedRequestId }),
        toServer: (message) => link.toServer(message),
      },
      server.monitor.now,
    );
    this.#tasks = new TaskCalls({
      observer: server.isChild ? 'wrapper' : server.side,
      monitor: () => server.monitor,
      lists: !server.options.ephemeral,
      hasOneCaller: link.transport === 'stdio',
    });
    if (hasAuto(server.options)) tunerFor(server);
    controlFor(server);
    server.monitor.connected(link.transport, server.options.ephemeral, server.info().version);
  }

  /** Takes a message from the caller. For a request it returns a new call, which the adapter runs if it is a tool's. */
  receive(message: Message, http?: HttpRequest): Call | undefined {
    if (message.method === CANCEL_METHOD) {
      const call = this.#take(field(message.params, 'requestId'));
      if (call) this.#cutOff(call, endingOfCancel(field(message.params, 'reason')));
    }
    if (message.method === undefined) this.#tasks.callerAnswered(message);
    // A subscription stays open on purpose, so its duration says nothing.
    if (!isRequest(message) || message.method === 'subscriptions/listen') return undefined;

    const { server, link } = this;
    const { id, params } = message;
    const request = this.#describe(message, http);
    const notify: Notify = (notification) =>
      link.send({ jsonrpc: '2.0', ...notification }, { relatedRequestId: id });
    const progress = new ProgressChannel({ token: progressTokenOf(params), notify }, server.monitor.now);
    const call = server.monitor.begin(request, policyOf(server, request), progress);
    call.span.hideAnswers(field(params, 'inputResponses'));
    // A wait's job is noted before the reply too, since its caller may leave first.
    if (request.wait) noteDeclaredJob(server, call);
    getOrCreate(this.open, id, () => []).push(call);
    this.#tokens.open(call);
    this.#tasks.received(call, message);
    http?.closed?.addEventListener('abort', () =>
      safely(() => call.ending ?? this.#cutOff(call, CALLER_LEFT)),
    );
    if (call.policy.keepAliveMs) progress.keepAliveEvery(call.policy.keepAliveMs, link.transport !== 'stdio');
    return call;
  }

  /** Sends one of the server's messages to the caller. A reply ends its call. */
  send(message: Message, options?: SendOptions): Promise<void> {
    if (message.method !== undefined) safely(() => this.#tasks.fromServer(message));
    if (message.method === PROGRESS_METHOD) {
      const checked = this.#tokens.check(message, options?.relatedRequestId);
      // Some hosts drop a server that reports on a call that is over.
      if (checked.isLate && isGuarded(this.server.options)) return Promise.resolve();
      return this.link.send(checked.message, options);
    }
    if (!this.questions.fromServer(message, options?.relatedRequestId)) return Promise.resolve();
    this.#tokens.noteTaskEnd(message);
    this.#tools.notified(message);
    const call = message.method === undefined ? safely(() => this.settle(message)) : undefined;
    if (!call) return this.link.send(message, options);
    // A reply waits for a gap after progress, unless the shim only observes and sent none of that itself.
    const { sentBy } = call.progress;
    if (!sentBy || (sentBy === 'handler' && !isGuarded(this.server.options)))
      return this.#writeReply(call, message, options);
    const sent = call.progress.drain().then(() => this.#writeReply(call, message, options));
    this.#delayedReplies.add(sent);
    return sent.finally(() => this.#delayedReplies.delete(sent));
  }

  /** Called when a call's work is over. If the caller has its answer too, the progress token is spent. */
  release(call: Call): void {
    if (call.ending) this.#tokens.close(call);
  }

  /** Ends every open call as `disconnected`. */
  callerLeft(): void {
    this.backlog.release();
    this.questions.callerLeft();
    safely(() => this.#tasks.callerLeft());
    for (const id of this.open.keys())
      for (let call = this.#take(id); call; call = this.#take(id))
        safely(() => this.#cutOff(call, CALLER_LEFT));
  }

  /** Ends a call for which no reply will come. */
  abandon(id: unknown, ending: CallEnding): void {
    const call = this.#take(id);
    if (call) safely(() => this.#cutOff(call, ending));
  }

  /** Resolves once the replies that wait for a gap after their progress have been sent. */
  async repliesSent(): Promise<void> {
    await Promise.allSettled(this.#delayedReplies);
  }

  /** Answers a request about a task that stands in for a refusal, of which the server knows nothing. Returns whether it did. */
  protected answerItself(call: Call, request: Message): boolean {
    const answer = call.task && answerForStandIn(request, this.server.side);
    if (answer) this.send({ jsonrpc: '2.0', id: request.id, ...answer }).catch(() => {});
    return !!answer;
  }

  /** Settles and returns the call that a reply answers. */
  protected settle(reply: Message): Call | undefined {
    const call = this.#take(reply.id);
    if (!call) return undefined;
    const { request } = call;
    if (request.method === 'initialize')
      request.protocolVersion = this.#protocolVersion = textField(reply.result, 'protocolVersion');
    const nameless = request.method === TOOL_CALL && request.tool === undefined;
    call.settle(
      nameless ? { outcome: 'caller_error' } : (call.ending ?? endingOfReply(reply, call.handler, request)),
    );
    this.#tools.answered(request, reply.result);
    this.questions.callEnded(call);
    this.#tokens.answered(call, reply.result);
    if (!call.working) this.release(call);
    if (['caller_error', 'rejected'].includes(call.ending?.outcome ?? ''))
      call.span.jobAttributes = undefined;
    else noteDeclaredJob(this.server, call, reply.result);
    safely(() => this.#tasks.replied(call, reply));
    return call;
  }

  #describe(message: Message & { method: string }, http: HttpRequest | undefined): RequestFacts {
    const { server, link } = this;
    const { id, method, params } = message;
    const tool = method === TOOL_CALL ? textField(params, 'name') : undefined;
    const client =
      (method === 'initialize' ? field(params, 'clientInfo') : field(params, '_meta', CLIENT_INFO)) ??
      link.clientInfo();
    const registered = tool === undefined ? undefined : server.hasTool?.(tool);
    return {
      id,
      method,
      side: server.side,
      startedAt: http?.startedAt,
      tool,
      registered,
      listing: this.#tools.asked(message, registered),
      wait:
        tool !== undefined &&
        (server.isWaitTool(tool) || server.options.jobs?.some((job) => job.wait === tool)),
      asksIdentity: field(params, '_meta', META.identity) === true,
      args: field(params, 'arguments'),
      client: callerOf(client, server.agent ?? agentIn(params)),
      clientProgram: clientOf(client).name,
      serverVersion: server.info().version,
      protocolVersion:
        modernVersionOf(message) ?? this.#protocolVersion ?? textField(http?.headers, 'mcp-protocol-version'),
      transport: link.transport,
      parent: parentOfIncoming(params, http?.headers),
    };
  }

  /** Removes an open call. Of several with one id, it prefers one whose work is over. */
  #take(id: unknown): Call | undefined {
    const calls = this.open.get(id) ?? [];
    const idle = calls.findIndex((call) => !call.working);
    const [call] = calls.splice(Math.max(0, idle), 1);
    if (calls.length === 0) this.open.delete(id);
    return call;
  }

  async #writeReply(call: Call, reply: Message, options: SendOptions | undefined): Promise<void> {
    const answer = call.task ? (safely(() => this.#tasks.replyFor(call, reply)) ?? reply) : reply;
    // A serverless function can be frozen as soon as its reply is out.
    if (this.server.options.ephemeral) await this.#exportNow(call);
    try {
      await this.link.send(markedReply(this.server, call.request, answer), options);
    } catch (error) {
      safely(() => call.report(true));
      throw error;
    }
    safely(() => call.report());
  }

  #cutOff(call: Call, ending: CallEnding): void {
    this.#tasks.cutOff(call);
    call.end(ending);
    this.questions.callEnded(call);
    if (!call.working) this.release(call);
    if (this.server.options.ephemeral) void this.#exportNow(call);
  }

  async #exportNow(call: Call): Promise<void> {
    const { monitor, options } = this.server;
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
