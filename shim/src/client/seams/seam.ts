/**
 * A framework that keeps its MCP client to itself shows only that client's messages. A `Seam` makes each request anew
 * on a minimal client of its own, which the guard hooks just as it does an SDK's.
 */
import { TOOL_CALL } from '../../../../protocol/conventions.js';
import { field, textField } from '../../../../protocol/fields.js';
import { limitSize } from '../../collections.js';
import { type CallEnding, endingOfCancel } from '../../core/ending.js';
import {
  CANCEL_METHOD,
  cancelOf,
  CLIENT_INFO,
  HANDSHAKES,
  type Message,
  ownReply,
  serverInfoIn,
} from '../../core/messages.js';
import { messageOf } from '../../core/upstream.js';
import type { Target } from '../../sdk/internals.js';
import type { Client, Transport } from '../../sdk/shapes.js';
import { safely } from '../../warn.js';
import { Ended, endingOfThrow } from '../ending.js';
import { ClientGuard } from '../guard.js';
import type { ClientOptions } from '../options.js';

// A server that honours a cancel never answers, so only so many calls that were cut off are remembered.
const MAX_CUT_OFF = 1_000;

export const LOST = new Ended({ outcome: 'lost' });

export type Send = (message: Message) => Promise<void>;
export type Deliver = (message: Message) => void;

/** The way between a framework's client and one server. It carries the messages that the guard makes itself. */
export interface SeamLink {
  target?: Target;
  toServer: Send;
  toCaller: Deliver;
  offerDispatcher(dispatcher: object): void;
}

/** The way of one request and its reply. */
export interface Route {
  /** Aborts if the framework gives the request up without a message. */
  signal?: AbortSignal;
  /** Resolves once the request is on its way. */
  send: Send;
  /** Tells the server that a limit has passed, with this notification or by closing the request's stream. */
  cancel(notification: Message): void;
  reply: Deliver;
}

/** One of the framework's requests. */
export class OpenRequest {
  /** Resolves once the framework has its reply, or will get none. Rejects if the request could not be sent. */
  done!: Promise<void>;
  /** The server's reply, under the id that the guard knows. */
  reply?: Message;
  isOver = false;
  /** These end the request for the guard. They do nothing until it has been sent, or once it has ended. */
  resolve: (result: unknown) => void = () => {};
  reject: (error: unknown) => void = () => {};

  constructor(
    /** The guard knows the request by this id, which is the message's own unless another open request has that. */
    readonly id: string | number,
    readonly message: Message,
    readonly route: Route,
  ) {}
}

/** An abort that gives no reason could be a timeout as well as a user's choice. */
const endingOfAbort = (reason: unknown): CallEnding =>
  endingOfCancel(textField(reason, 'name') === 'AbortError' ? undefined : messageOf(reason));

/** A client asks `server/discover` of servers that may not know it, so only a sign that nobody is there counts. */
function isUnreachable(error: unknown, { outcome, httpStatus }: CallEnding): boolean {
  if (httpStatus) return httpStatus >= 502;
  return outcome === 'lost' || (outcome === 'error' && !(Number(field(error, 'code')) < 0));
}

export class Seam {
  readonly #open = new Map<unknown, OpenRequest>();
  readonly #cutOff = new Set<unknown>();
  readonly #client: Client;
  readonly #wire: Transport;
  readonly #guard: ClientGuard;
  #clientInfo?: unknown;
  #serverInfo?: unknown;
  #aliases = 0;

  constructor(
    link: SeamLink,
    private readonly options: ClientOptions,
  ) {
    // The guard's hooks pass on a message's second argument, so that carries the way that it is to take.
    this.#wire = {
      start: async () => {},
      send: (message, way) => ((way as Send | undefined) ?? link.toServer)(message),
      onmessage: (message, way) => this.#received(message, (way as Deliver | undefined) ?? link.toCaller),
    };
    this.#client = {
      transport: this.#wire,
      connect: async () => {},
      close: async () => {},
      getServerVersion: () => this.#serverInfo,
      request: (message, given) =>
        this.#send(message, given as { request: OpenRequest; signal?: AbortSignal }),
    };
    this.#guard = new ClientGuard(this.#client, options, {
      clientInfo: () => this.#clientInfo,
      targetOf: () => link.target,
      offerDispatcher: (_, dispatcher) => link.offerDispatcher(dispatcher),
    });
  }

  /** Takes one of the framework's requests. */
  ask(message: Message & { id: string | number }, route: Route): OpenRequest {
    const { id, params } = message;
    this.#clientInfo = field(params, 'clientInfo') ?? field(params, '_meta', CLIENT_INFO) ?? this.#clientInfo;
    const isTaken = this.#open.has(id) || this.#cutOff.has(id);
    const request = new OpenRequest(isTaken ? `tailwatch-alias-${++this.#aliases}` : id, message, route);
    this.#open.set(request.id, request);
    request.done = this.#run(request);
    return request;
  }

  /** Takes one of the framework's notifications, or its answer to a server's request. */
  tell(message: Message, send: Send): Promise<void> {
    if (message.method === CANCEL_METHOD) {
      const id = field(message.params, 'requestId');
      const [request, another] = [...this.#open.values()].filter((open) => open.message.id === id);
      // Clients that share a `fetch` use the same ids, and one's cancel must never end another's call.
      if (!another) request?.reject(new Ended(endingOfCancel(field(message.params, 'reason'))));
    }
    return this.#wire.send(message, send);
  }

  /** Takes any message from the server. For a reply it resolves once the framework has that, so that order can be kept. */
  async fromServer(message: Message, deliver?: Deliver): Promise<void> {
    const request = message.method === undefined ? this.#open.get(message.id) : undefined;
    this.#wire.onmessage?.(message, deliver);
    await request?.done.catch(() => {});
  }

  hasDeadline({ method, params }: Message): boolean {
    return method === TOOL_CALL && !!this.#guard.policyOf(textField(params, 'name') ?? '').timeoutMs;
  }

  failedToConnect(error: unknown, startedAt: number): void {
    safely(() => this.#guard.failedToConnect(error, startedAt));
  }

  /** The framework has asked for the connection to close, so what is lost with it is no fault of the server's. */
  closing(): void {
    void this.#client.close();
  }

  closed(): void {
    for (const request of this.#open.values()) request.reject(LOST);
    this.#wire.onclose?.();
  }

  async #run(request: OpenRequest): Promise<void> {
    const { id, message, route } = request;
    const startedAt = performance.now();
    const leave = (): void => request.reject(new Ended(endingOfAbort(route.signal?.reason)));
    route.signal?.addEventListener('abort', leave);
    let reply: Message;
    try {
      const result = await this.#client.request({ ...message, id }, { request });
      if (HANDSHAKES.includes(message.method)) safely(() => this.#guard.server.configure(this.options));
      const given = request.reply;
      reply = given && given.result === result ? given : ownReply(message, result as object);
    } catch (error) {
      if (HANDSHAKES.includes(message.method)) safely(() => this.#handshakeFailed(message, error, startedAt));
      if (error instanceof Ended) return;
      const isRefusal = Number(field(error, 'code')) < 0;
      if (!request.reply && !isRefusal) throw error;
      reply = request.reply ?? {
        jsonrpc: '2.0',
        error: { code: field(error, 'code'), message: messageOf(error) },
      };
    } finally {
      request.isOver = true;
      this.#open.delete(id);
      route.signal?.removeEventListener('abort', leave);
    }
    route.reply({ ...reply, id: message.id });
  }

  #handshakeFailed({ method }: Message, error: unknown, startedAt: number): void {
    const ending = endingOfThrow(error, undefined, false);
    // A client follows a redirect, and answers a demand to sign in, with another handshake.
    if (ending.isRedirected || ending.httpStatus === 401) return;
    if (method === 'initialize' || isUnreachable(error, ending)) this.failedToConnect(error, startedAt);
  }

  /** The minimal client's `request`. Its signal aborts only when one of the guard's limits passes. */
  #send(
    message: Message,
    { request, signal }: { request: OpenRequest; signal?: AbortSignal },
  ): Promise<unknown> {
    const { id, route } = request;
    return new Promise((resolve, reject) => {
      Object.assign(request, { resolve, reject });
      signal?.addEventListener('abort', () => {
        limitSize(this.#cutOff.add(id), MAX_CUT_OFF);
        reject(signal.reason);
        const cancel: Send = async () => route.cancel(cancelOf(request.message, messageOf(signal.reason)));
        this.#wire.send(cancelOf(message, messageOf(signal.reason)), cancel).catch(() => {});
      });
      const send: Send = (guarded) => route.send({ ...guarded, id: request.message.id });
      this.#wire.send(message, send).catch(reject);
    });
  }

  #received(message: Message, deliver: Deliver): void {
    if (message.method !== undefined) return deliver(message);
    // Once a limit has passed, the framework has had its one reply.
    if (this.#cutOff.delete(message.id)) return;
    const request = this.#open.get(message.id);
    if (!request) return deliver(message);
    request.reply = message;
    this.#serverInfo = serverInfoIn(message.result) ?? this.#serverInfo;
    if (message.error === undefined) request.resolve(message.result);
    else request.reject(Object.assign(new Error(), message.error));
  }
}
