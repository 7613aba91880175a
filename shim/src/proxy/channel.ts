/** The proxy's adapter. A channel is the space in which request ids mean something, and has one `ProxyConnection`. */
import { field } from '../../../protocol/fields.js';
import { limitSize } from '../collections.js';
import type { CallerLink, HttpRequest, SendOptions } from '../core/connection.js';
import type { CallEnding } from '../core/ending.js';
import { CANCEL_METHOD, HANDSHAKES, isRequest, type Message } from '../core/messages.js';
import { type ProxiedServer, ProxyConnection } from '../core/proxy.js';
import { clientOf, type PeerInfo } from '../core/request.js';
import { failureReply } from '../core/replies.js';
import type { ToolList } from '../core/tool-list.js';
import { safely } from '../warn.js';
import { withMeta } from '../wrap/edit-meta.js';
import { MIN_HANG_MS } from '../wrap/relay.js';
import type { Part } from './bodies.js';
import type { Identity } from './identity.js';
import type { Target, Upstream } from './upstream.js';

const OWN_MESSAGE_MS = 10_000;
const MAX_QUESTIONS = 100;

/** A session, one POST outside any session (stateless or modern), or a stream of the old SSE transport. */
export type ChannelKind = 'session' | 'post' | 'sse';

/** The HTTP response on which the replies to some requests are due. */
export interface Carrier {
  readonly target: Target;
  readonly awaited: Map<unknown, Message>;
  /** Sends a message of the proxy's own. */
  sendOwn(message: Message): void;
  /** Is told that it awaits one reply less. */
  answered(isOwn: boolean): void;
}

/** Where a server's message came from, and how it goes on. The core hands this back, perhaps with a changed message. */
export interface Arrival extends SendOptions {
  carrier: Carrier;
  deliver(message: Message): void;
}

export interface ChannelContext {
  identity: Identity;
  upstream: Upstream;
}

export class Channel {
  /** The last request that the server accepted, whose credentials the proxy's own messages use. */
  target?: Target;
  /** The ids of the server's latest requests, outside a session. */
  questions?: Set<unknown>;
  #connection?: ProxyConnection;
  #server?: ProxiedServer;
  readonly #carriers = new Map<unknown, Carrier>();
  /** Requests that passed before the server had a name, and become calls once their end is known. */
  #unwatched?: Map<unknown, { request: Message; http: HttpRequest }>;
  /** The caller's message that the core has at this moment, and the bytes that it lets through. */
  #passing?: { part: Part; bytes?: Buffer };

  constructor(
    private readonly context: ChannelContext,
    readonly kind: ChannelKind,
    private readonly caller: { client?: PeerInfo; tools?: ToolList },
  ) {}

  /** Returns the bytes for the server, or nothing if the proxy answers or drops the message. */
  fromCaller(part: Part, carrier: Carrier, http: HttpRequest, isTurnedAway: boolean): Buffer | undefined {
    const { message } = part;
    const { isNamed } = this.context.identity;
    if (isRequest(message)) {
      if (this.kind === 'sse' && message.method === 'initialize')
        this.caller.client = clientOf(field(message.params, 'clientInfo'));
      // A connection that began under the fallback name gives way once it is idle.
      if (isNamed && this.#carriers.size === 0 && this.#server !== this.context.identity.server)
        this.#connection = undefined;
      this.expect(message, carrier);
      if (!isNamed && (isTurnedAway || HANDSHAKES.includes(message.method))) {
        (this.#unwatched ??= new Map()).set(message.id, {
          request: message,
          http: { ...http, startedAt: performance.now() },
        });
        return part.bytes;
      }
    } else if (!this.#connection) return part.bytes;
    else if (message.method === CANCEL_METHOD)
      this.#settle(field(message.params, 'requestId'), undefined, false);

    const passing: { part: Part; bytes?: Buffer } = (this.#passing = { part });
    this.#connect().fromCaller(message, http);
    this.#passing = undefined;
    return passing.bytes;
  }

  /** Takes a cancel or an answer that is probably meant for this channel. It is recorded, and stops no work. */
  overhear(message: Message): void {
    if (message.method === CANCEL_METHOD) return void safely(() => this.#connection?.receive(message));
    this.#passing = { part: { message, bytes: Buffer.alloc(0) } };
    this.#connection?.fromCaller(message);
    this.#passing = undefined;
    this.questions?.delete(message.id);
  }

  fromServer(message: Message, arrival: Arrival): void {
    if (message.method === undefined) {
      if (message.result) this.context.identity.learn(message.result);
      // An older server refuses `server/discover`, which is no failure.
      if (this.#unwatched)
        this.#watchLate(message.id, (request) => !message.error || request.method === 'initialize');
    } else if (this.kind === 'post' && isRequest(message))
      limitSize((this.questions ??= new Set()).add(message.id), MAX_QUESTIONS);
    if (this.#connection) this.#connection.fromServer(message, arrival);
    else this.#toCaller(message, arrival);
  }

  expect(request: Message, carrier: Carrier): void {
    carrier.awaited.set(request.id, request);
    this.#carriers.set(request.id, carrier);
  }

  /** Ends a call for which no reply will come. With an `error`, its caller is told that. */
  abandon(request: Message, carrier: Carrier, ending: CallEnding, error?: Error): void {
    const { outcome } = ending;
    const isFailure = (_: Message, { startedAt = 0 }: HttpRequest): boolean =>
      outcome === 'error' ||
      outcome === 'timeout' ||
      (outcome === 'disconnected' && performance.now() - startedAt > MIN_HANG_MS);
    if (this.#unwatched) this.#watchLate(request.id, isFailure);
    this.#connection?.abandon(request.id, ending);
    if (error) carrier.sendOwn(failureReply(request, error));
    this.#forget(request.id, carrier);
  }

  /** Records a request that the proxy turned away itself. */
  recordRefusal(request: Message, http: HttpRequest, ending: CallEnding): void {
    if (!this.context.identity.isNamed) return;
    safely(() => this.#connect().receive(request, http));
    this.#connection?.abandon(request.id, ending);
  }

  /** The session or the stream is over. */
  callerLeft(): void {
    this.#connection?.callerLeft();
  }

  /** Resolves once no reply is waiting for its gap after progress. */
  async repliesSent(): Promise<void> {
    await this.#connection?.repliesSent();
  }

  /** A request that says nothing against the server must not put a server with the fallback name on the dashboard. */
  #watchLate(id: unknown, isTelling: (request: Message, http: HttpRequest) => boolean): void {
    const { request, http } = this.#unwatched?.get(id) ?? {};
    this.#unwatched?.delete(id);
    if (request && http && (this.context.identity.isNamed || isTelling(request, http)))
      safely(() => this.#connect().receive(request, http));
  }

  #connect(): ProxyConnection {
    if (this.#connection) return this.#connection;
    const link: CallerLink = {
      transport: this.kind === 'sse' ? 'sse' : 'http',
      tools: this.caller.tools,
      clientInfo: () => this.caller.client,
      send: (message, options) => Promise.resolve(this.#toCaller(message, options)),
      toServer: (message, meta) => this.#toServer(message, meta),
    };
    this.#server = this.context.identity.server;
    return (this.#connection = new ProxyConnection(this.#server, link));
  }

  #toCaller(message: Message, options: SendOptions | Arrival | undefined): void {
    const arrival = options && 'carrier' in options ? options : undefined;
    const isReply = message.method === undefined;
    if (arrival) arrival.deliver(message);
    else {
      // The proxy withdraws a question that names no call on any stream that is open.
      const id = isReply ? message.id : (options?.relatedRequestId ?? this.#carriers.keys().next().value);
      this.#carriers.get(id)?.sendOwn(message);
    }
    if (isReply) this.#settle(message.id, arrival?.carrier, !arrival);
  }

  /** A careless caller can have two requests with one id, so the stream that a reply came on counts first. */
  #settle(id: unknown, cameOn: Carrier | undefined, isOwn: boolean): void {
    const carrier = cameOn?.awaited.has(id) ? cameOn : this.#carriers.get(id);
    if (!carrier) return;
    this.#forget(id, carrier);
    carrier.answered(isOwn);
  }

  #forget(id: unknown, carrier: Carrier): void {
    carrier.awaited.delete(id);
    if (this.#carriers.get(id) === carrier) this.#carriers.delete(id);
  }

  #toServer(message: Message, meta: Record<string, string> | undefined): void {
    const passing = this.#passing;
    if (passing?.part.message === message) {
      passing.bytes = meta ? withMeta(passing.part.bytes, meta) : passing.part.bytes;
      return;
    }
    // Outside a session an id could be any caller's, so there the proxy cancels by closing the request.
    if (this.kind === 'post' && !isRequest(message)) return;
    const cancelled =
      this.kind === 'session' ? this.#carriers.get(field(message.params, 'requestId')) : undefined;
    const target = cancelled?.target ?? this.target;
    if (target) void this.#sendOwn(message, target);
  }

  async #sendOwn(message: Message, target: Target): Promise<void> {
    const connection = this.#connection;
    const signal = AbortSignal.timeout(OWN_MESSAGE_MS);
    const answer = await this.context.upstream.send(message, target, signal).catch(() => undefined);
    // On the old transport, the reply comes on the stream.
    if (!isRequest(message) || (this.kind === 'sse' && answer?.response.ok)) return;
    connection?.fromServer(answer?.reply ?? failureReply(message, 'The server gave no reply'));
  }
}
