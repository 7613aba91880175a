/** The caller's side of one HTTP exchange. It takes the server's answer and the proxy's own messages, in any order. */
import { type IncomingMessage, type ServerResponse, STATUS_CODES } from 'node:http';
import type { Readable } from 'node:stream';
import { RPC } from '../../../protocol/rpc-codes.js';
import { limitSize } from '../collections.js';
import { isEventStream } from '../wrap/response.js';
import { batchOf, bytesOf } from './bodies.js';
import { frameOf } from './events.js';
import { ABOUT_BODY, filtered, type HeaderList, without } from './headers.js';

const MAX_ORIGINS = 100;
const JSON_TYPE = ['Content-Type', 'application/json'];
const STREAM_TYPE = ['Content-Type', 'text/event-stream', 'Cache-Control', 'no-cache, no-transform'];

/** What the server last allowed each web origin. Without that, a browser would hide the proxy's own replies. */
const corsHeaders = new Map<string | undefined, HeaderList>();

export class Outlet {
  isStreaming = false;
  /** The caller sent a batch, and so expects one. */
  isBatch = false;
  /** Replies that wait for the rest of their batch, or for the caller to resume its stream. */
  readonly held: Buffer[] = [];
  /** It is paused while the caller is behind. */
  source?: Readable;

  constructor(
    private readonly request: IncomingMessage,
    private readonly response: ServerResponse,
  ) {}

  get isOpen(): boolean {
    return !this.response.writableEnded && !this.response.destroyed;
  }

  get hasBegun(): boolean {
    return this.response.headersSent;
  }

  get isBehind(): boolean {
    return this.response.writableNeedDrain;
  }

  get acceptsStream(): boolean {
    return isEventStream(this.request.headers.accept);
  }

  /** Takes the headers of each of the server's answers. */
  noteCors(headers: HeaderList): void {
    const { origin } = this.request.headers;
    if (origin === undefined) return;
    const allowed = filtered(headers, (name) =>
      /^access-control-(?:allow-(?:origin|credentials)|expose-headers)$/i.test(name),
    );
    limitSize(corsHeaders.set(origin, allowed), MAX_ORIGINS);
  }

  /** Passes on an answer that the proxy does not read, as it comes. */
  pipe(answer: IncomingMessage, headers: HeaderList): void {
    this.#begin(answer.statusCode!, headers, answer.statusMessage);
    answer.pipe(this.response);
  }

  /** Passes on a whole answer. */
  pass(answer: IncomingMessage, headers: HeaderList, body: Buffer): void {
    this.response.writeHead(answer.statusCode!, answer.statusMessage, headers).end(body);
  }

  /** Begins a stream of events, unless one has begun. */
  stream(headers = this.#own(STREAM_TYPE), status = 200): void {
    if (this.hasBegun || !this.isOpen) return;
    this.isStreaming = true;
    const list = filtered(headers, (name) => !ABOUT_BODY.test(name) && !/^x-accel-buffering$/i.test(name));
    // A buffering gateway in front would hold back a question, whose call then never ends.
    this.#begin(status, [...list, 'X-Accel-Buffering', 'no']);
    this.response.on('drain', () => this.source?.resume());
    for (const reply of this.held.splice(0)) this.write(frameOf(reply));
  }

  write(frame: Buffer): void {
    if (this.isOpen && !this.response.write(frame)) this.source?.pause();
  }

  reply(bytes: Buffer): void {
    if (this.isStreaming && this.isOpen) this.write(frameOf(bytes));
    else this.held.push(bytes);
  }

  /** One of the proxy's own notifications, which needs a stream even if the server has not begun one. */
  notify(bytes: Buffer): void {
    if (this.acceptsStream) this.stream();
    if (this.isStreaming && !this.isBehind) this.write(frameOf(bytes));
  }

  /** Ends the answer with the replies that it holds. */
  finish(status = 200, serverHeaders?: HeaderList): void {
    if (!this.isOpen) return;
    const takesOnlyStreams = this.acceptsStream && !/json|\*/i.test(this.request.headers.accept ?? '');
    if (this.held.length > 0 && status === 200 && takesOnlyStreams) this.stream();
    if (this.hasBegun) return void this.response.end();
    const replies = this.held.splice(0);
    if (replies.length === 0) return this.#whole(202, this.#own([]), Buffer.alloc(0));
    const headers = serverHeaders ? without(serverHeaders, ABOUT_BODY) : this.#own(JSON_TYPE);
    this.#whole(status, headers, this.isBatch ? batchOf(replies) : replies[0]!);
  }

  /** Answers with an HTTP error of the proxy's own, or cuts off an answer that has begun. */
  refuse(status: number, message: string, id: unknown = null): void {
    if (!this.isOpen) return;
    if (this.hasBegun) return this.cut();
    const headers = [
      ...this.#own(JSON_TYPE),
      ...(status === 503 ? ['Retry-After', '1', 'Connection', 'close'] : []),
    ];
    this.#whole(status, headers, bytesOf({ jsonrpc: '2.0', id, error: { code: RPC.serverError, message } }));
  }

  /** Closes the connection once what was written has gone, so that the caller sees that the answer is not whole. */
  cut(): void {
    const { socket } = this.response;
    if (!socket || this.isBehind) return void this.response.destroy();
    socket.end(() => socket.destroy());
  }

  #own(headers: HeaderList): HeaderList {
    return [...headers, ...(corsHeaders.get(this.request.headers.origin) ?? [])];
  }

  #whole(status: number, headers: HeaderList, body: Buffer): void {
    // The reason is given, since a server's that Node has refused would otherwise be tried again.
    this.response
      .writeHead(status, STATUS_CODES[status], [...headers, 'Content-Length', String(body.length)])
      .end(body);
  }

  /** The head goes out with whatever came in the same read, and alone if nothing did. */
  #begin(status: number, headers: HeaderList, statusMessage?: string): void {
    const { response } = this;
    response.writeHead(status, statusMessage, headers);
    const { socket } = response;
    socket?.cork();
    response.flushHeaders();
    setImmediate(() => socket?.uncork());
  }
}
