/** Decides what each request is, and whether there is room for it. */
import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Duplex } from 'node:stream';
import { messageOf } from '../core/upstream.js';
import { HANDSHAKES, isRequest } from '../core/messages.js';
import { warnOnce } from '../warn.js';
import { canDecode } from '../wrap/response.js';
import { type Part, partsOf, readBody, TooLarge } from './bodies.js';
import { Callers } from './callers.js';
import { Downtime } from './downtime.js';
import { Exchange, type ExchangeContext } from './exchange.js';
import { headersForServer } from './headers.js';
import { hostFor } from './hosts.js';
import type { Identity } from './identity.js';
import { Leftovers } from './leftovers.js';
import { Outlet } from './outlet.js';
import type { ProxySettings } from './settings.js';
import { refuseOn, tunnel } from './tunnel.js';
import type { Target, Upstream } from './upstream.js';

const MIB = 1024 * 1024;
const MIN_ANSWER_LIMIT = 64 * MIB;
const MIN_HELD_LIMIT = 256 * MIB;
/** The most calls in a batch, and the most that are open on one stream of the old transport. */
const MAX_CALLS = 1_000;
const MCP_METHOD =
  /^(?:initialize$|ping$|(?:tools|resources|prompts|completion|logging|notifications|tasks|server|subscriptions)\/)/;

class Refusal extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

function mayHoldMessages({ method, headers }: IncomingMessage): boolean {
  return (
    method === 'POST' &&
    /json/i.test(headers['content-type'] ?? 'json') &&
    canDecode(headers['content-encoding'])
  );
}

/** Other protocols use JSON-RPC too. */
const isMcp = ({ headers }: IncomingMessage, parts: Part[]): boolean =>
  parts.length > 0 &&
  ('mcp-session-id' in headers ||
    'mcp-protocol-version' in headers ||
    parts.some(({ message }) => MCP_METHOD.test(message.method ?? '')));

export class Gate {
  /** New work is refused, while what running calls need still passes. */
  isDraining = false;
  /** Requests wait for this while the server's process starts. */
  starting?: Promise<void>;
  readonly #context: ExchangeContext;
  readonly #responses = new Set<ServerResponse>();
  #tunnels = 0;
  #heldBytes = 0;

  constructor(
    private readonly settings: ProxySettings,
    upstream: Upstream,
    identity: Identity,
  ) {
    this.#context = {
      upstream,
      identity,
      callers: new Callers({ upstream, identity }),
      downtime: new Downtime(identity, () => performance.now()),
      oldStreams: new Map(),
      open: new Set(),
      leftovers: new Leftovers(settings.maxStreams),
      maxAnswerBytes: Math.max(MIN_ANSWER_LIMIT, settings.maxBodyBytes),
    };
  }

  get isBusy(): boolean {
    return [...this.#context.open].some((exchange) => exchange.isBusy);
  }

  /** Whether a whole answer is still on its way out. Node takes its connection for idle, and would cut it off. */
  get isWriting(): boolean {
    return [...this.#responses].some((response) => response.writableEnded);
  }

  /** Answers all that is still open. */
  stop(): void {
    for (const exchange of this.#context.open) exchange.stop();
  }

  async handle(request: IncomingMessage, response: ServerResponse): Promise<void> {
    let heldBytes = 0;
    this.#responses.add(response);
    response.on('close', () => {
      this.#responses.delete(response);
      this.#heldBytes -= heldBytes;
    });
    const hold = (bytes: number): Error | undefined => {
      if (response.destroyed) return new Error('The caller has left');
      if (this.#heldBytes + bytes > Math.max(MIN_HELD_LIMIT, 4 * this.settings.maxBodyBytes))
        return new Refusal(503, 'The proxy holds too many large requests');
      heldBytes += bytes;
      this.#heldBytes += bytes;
      return undefined;
    };
    try {
      const target = this.#targetOf(request);
      if (this.starting) await this.starting;
      if (mayHoldMessages(request)) return await this.#post(request, response, target, hold);
      const goesOn = request.method === 'DELETE' || 'last-event-id' in request.headers;
      const refusal = this.#lackOfRoom(goesOn);
      if (refusal) throw refusal;
      if (!response.destroyed) new Exchange(this.#context, request, response, target).pass();
    } catch (error) {
      const status = error instanceof Refusal ? error.status : error instanceof TooLarge ? 413 : 400;
      const message =
        messageOf(error) + (status === 413 && error instanceof TooLarge ? ' (--max-body-bytes)' : '');
      if (status !== 400)
        warnOnce(`refused ${message}`, `a request was refused with HTTP ${status}: ${message}`);
      new Outlet(request, response).refuse(status, message);
      // A caller that is still sending would otherwise get a reset in place of the reason.
      request.resume();
    }
  }

  /** Takes a request for a WebSocket. */
  upgrade(request: IncomingMessage, socket: Duplex, head: Buffer): void {
    this.#tunnels++;
    socket.on('close', () => this.#tunnels--);
    try {
      const [target, refusal] = [this.#targetOf(request), this.#lackOfRoom(false)];
      if (refusal) throw refusal;
      tunnel(this.#context.upstream, target, request, socket, head);
    } catch (error) {
      refuseOn(socket, error instanceof Refusal ? error.status : 400, messageOf(error));
    }
  }

  #targetOf(request: IncomingMessage): Target {
    const { url: path = '', headers } = request;
    if (!path.startsWith('/') && path !== '*')
      throw new Refusal(400, 'This proxy serves one server: a request must give a path, and not an address');
    const host = hostFor(headers.host, this.settings);
    if (host === undefined)
      throw new Refusal(403, 'The proxy does not know this Host. If it is yours, give it to --allow-host');
    return { path, headers: headersForServer(request, host) };
  }

  /** A request that `goesOn` with earlier work, such as an answer or a cancel, has room for longer, since it frees some. */
  #lackOfRoom(goesOn: boolean): Refusal | undefined {
    const { maxStreams } = this.settings;
    if (this.#responses.size + this.#tunnels > (goesOn ? 2 * maxStreams : maxStreams))
      return new Refusal(
        503,
        `The proxy has its limit of ${maxStreams} open requests and streams (--max-streams)`,
      );
    return this.isDraining && !goesOn ? new Refusal(503, 'The proxy is shutting down') : undefined;
  }

  async #post(
    request: IncomingMessage,
    response: ServerResponse,
    target: Target,
    hold: (bytes: number) => Error | undefined,
  ): Promise<void> {
    const { identity, upstream, oldStreams } = this.#context;
    const { maxBodyBytes } = this.settings;
    if (Number(request.headers['content-length']) > maxBodyBytes) throw new TooLarge(maxBodyBytes);
    const body = await readBody(request, request.headers['content-encoding'], maxBodyBytes, hold);
    const { parts, isBatch } = partsOf(body.plain);
    const oldStream = oldStreams.get(target.path);
    const isOurs = oldStream ? parts.length > 0 : isMcp(request, parts);
    const requests = isOurs ? parts.map(({ message }) => message).filter(isRequest) : [];
    const [first] = requests;
    if (isOurs && parts.length > MAX_CALLS)
      throw new Refusal(413, `A batch can have at most ${MAX_CALLS} messages`);

    const refusal =
      first && (oldStream?.outlet.isBehind || (oldStream?.awaited.size ?? 0) >= MAX_CALLS)
        ? new Refusal(429, 'This stream has too many replies that are due or unread')
        : this.#lackOfRoom(isOurs && !first);
    const needsName =
      !refusal && first && !identity.isNamed && !oldStream && !HANDSHAKES.includes(first.method);
    const isTurnedAway = needsName ? await identity.ask(upstream, target, first) : false;
    if (response.destroyed) return;
    const exchange = new Exchange(this.#context, request, response, target);
    if (refusal) {
      exchange.recordRefusal(requests, {
        outcome: 'rejected',
        httpStatus: refusal.status,
        summary: refusal.message,
      });
      throw refusal;
    }
    if (isOurs) exchange.post(body, parts, isBatch, oldStream, isTurnedAway);
    else exchange.pass(body.raw);
  }
}
