/** The client side of MCP over HTTP, for messages that it must pass on without understanding them. */
import { isDeepStrictEqual } from 'node:util';
import { field, textField } from '../../../protocol/fields.js';
import { RPC } from '../../../protocol/rpc-codes.js';
import {
  CANCEL_METHOD,
  INITIALIZED,
  isRequest,
  type Message,
  modernVersionOf,
  ownRequest,
} from '../core/messages.js';
import { failureReply } from '../core/replies.js';
import { safely } from '../warn.js';
import type { Endpoint, HeaderValues } from './endpoint.js';
import { lineOf } from './lines.js';
import { listMethodFor, MirroredHeaders } from './mirrored-headers.js';
import { isOldSseGreeting, mayBeOldSse, OldSse } from './old-sse.js';
import { messageIn, type Reply, type StreamPosition } from './response.js';
import { Session } from './session.js';

// Nobody waits for a notification, so no deadline or cancel would end one at a server that hangs.
const NOTIFICATION_MS = 60_000;
const MAX_LIST_PAGES = 100;

export class Remote {
  readonly #requests = new Map<unknown, AbortController>();
  readonly #mirrored = new MirroredHeaders();
  readonly #session: Session;
  readonly #old: OldSse;
  /** Messages wait for this, since a server must have `initialized` before any request. */
  #ready: Promise<unknown> = Promise.resolve();
  #hasAnswered = false;

  constructor(
    endpoint: Endpoint,
    private readonly deliver: (line: Buffer, relatedRequestId?: Message['id']) => void,
  ) {
    this.#session = new Session(endpoint, (text) => this.#pass(text));
    this.#old = new OldSse(endpoint, (text) => this.#pass(text));
  }

  get busy(): boolean {
    return this.#requests.size > 0;
  }

  send(line: Buffer, message: Message | undefined): void {
    if (line.length < 64 && line.toString('latin1').trim() === '') return;
    if (isRequest(message)) return void this.#request(line, message);
    if (message?.method === CANCEL_METHOD) {
      this.#requests.get(field(message.params, 'requestId'))?.abort();
      // In the modern protocol, closing the request is the cancel.
      if (modernVersionOf(message)) return;
    }
    const sending = this.#ready.then(() => this.#notify(line, message)).catch(() => {});
    if (message?.method === INITIALIZED)
      this.#ready = sending.then(() => this.#old.isSpoken || void this.#session.listen());
  }

  async close(): Promise<void> {
    for (const request of this.#requests.values()) request.abort();
    this.#old.close();
    await this.#session.close();
  }

  /** A line that is no single message may be a batch of requests, whose answers take as long as they take. */
  async #notify(line: Buffer, message: Message | undefined): Promise<void> {
    const signal = message ? AbortSignal.timeout(NOTIFICATION_MS) : new AbortController().signal;
    if (this.#old.isSpoken) return this.#old.tell(line, signal);
    const response = await this.#session.post(line, message, this.#mirrored.of(message), signal);
    if (!response.ok) return response.discard();
    // The body is read in the background, since a stream that stays open must not hold up the next message.
    void (async () => {
      for await (const event of response.events()) if (messageIn(event)) this.#pass(event.data);
    })().catch(() => {});
  }

  async #request(line: Buffer, request: Message): Promise<void> {
    const controller = new AbortController();
    const { signal } = controller;
    this.#requests.set(request.id, controller);
    try {
      await this.#ready;
      const headers = this.#mirrored.of(request);
      let reply = await this.#ask(line, request, headers, signal);
      // After a header mismatch the call has not run. The tool was never listed, or its schema has changed.
      if (field(reply.error, 'code') === RPC.headerMismatch && modernVersionOf(request)) {
        await this.#relist(request, signal);
        const corrected = this.#mirrored.of(request);
        if (!isDeepStrictEqual(corrected, headers)) reply = await this.#ask(line, request, corrected, signal);
      }
      this.#pass(reply.text);
    } catch (error) {
      if (!signal.aborted) this.deliver(lineOf(failureReply(request, error)));
    } finally {
      this.#requests.delete(request.id);
    }
  }

  /** Resolves to the request's answer, and passes on what the server says before it. */
  async #ask(line: Buffer, request: Message, headers: HeaderValues, signal: AbortSignal): Promise<Reply> {
    if (this.#old.isSpoken) return this.#old.ask(line, request, signal);
    const position: StreamPosition = {};
    let response = await this.#session.post(line, request, headers, signal);
    for (;;) {
      try {
        for await (const event of response.events(position)) {
          // Some old servers open their stream whatever the method.
          if (!this.#hasAnswered && isOldSseGreeting(event))
            return await this.#old.ask(line, request, signal);
          const message = messageIn(event) as Message | undefined;
          if (message?.id === request.id && message?.method === undefined) {
            this.#learn(request, message?.result);
            return { text: event.data, result: message?.result, error: message?.error };
          }
          // The body of an HTTP error is a message only if it is the answer.
          if (message && response.ok) this.#pass(event.data, isRequest(message) ? request.id : undefined);
        }
      } catch (error) {
        if (response.ok && position.lastEventId === undefined) throw error;
      }
      if (!response.ok) {
        // If the server does not greet a GET either, the POST's refusal is the error to report.
        if (!this.#hasAnswered && mayBeOldSse(request, response.status))
          await this.#old.connect().catch(() => {});
        if (!this.#old.isSpoken) throw response.error;
        return this.#old.ask(line, request, signal);
      }
      if (position.lastEventId === undefined)
        throw new Error('The server closed the connection without an answer');
      // A server may close the stream of a long call, and expect to be asked again.
      response = await this.#session.resume(position, signal);
    }
  }

  #learn({ method }: Message, result: unknown): void {
    this.#hasAnswered = true;
    if (method === 'initialize') this.#session.agreed(result);
    safely(() => this.#mirrored.learn(method, result));
  }

  async #relist(refused: Message, signal: AbortSignal): Promise<void> {
    const method = listMethodFor(refused);
    let cursor: string | undefined;
    for (let page = 0; method && page < MAX_LIST_PAGES; page++) {
      const list = ownRequest('tailwatch-list', method, refused.params, { cursor });
      const { result } = await this.#ask(lineOf(list), list, this.#mirrored.of(list), signal);
      cursor = textField(result, 'nextCursor');
      if (cursor === undefined) return;
    }
  }

  /** On stdio a message must be one line. Line ends in JSON are only spacing, so they can go. */
  #pass(text: string, relatedRequestId?: Message['id']): void {
    this.deliver(Buffer.from(`${text.replace(/[\r\n]/g, '')}\n`), relatedRequestId);
  }
}
