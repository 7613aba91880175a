/** One client's HTTP requests to one server, as messages for a `Seam`. */
import { setMaxListeners } from 'node:events';
import { META } from '../../../../protocol/conventions.js';
import { parseJson } from '../../../../protocol/fields.js';
import { isMessage, type Message, modernVersionOf, ownReply } from '../../core/messages.js';
import { errorResult } from '../../core/replies.js';
import { endingOfStatus } from '../../proxy/endings.js';
import { readFrame } from '../../proxy/events.js';
import { headersForOwn } from '../../proxy/headers.js';
import { safely } from '../../warn.js';
import { MirroredHeaders } from '../../wrap/mirrored-headers.js';
import { isEventStream } from '../../wrap/response.js';
import { Ended } from '../ending.js';
import type { ClientOptions } from '../options.js';
import { EventStream, withBody } from './event-stream.js';
import { LOST, type OpenRequest, Seam } from './seam.js';

const OWN_REQUEST_MS = 30_000;
const MAX_UNDELIVERED = 1_000;
const LOST_RESULT = errorResult(
  'The server closed the connection without an answer. Some of its work may have taken effect, so check before ' +
    'repeating a change.',
  { [META.outcome]: 'lost' },
);

/** One of the framework's calls of `fetch`. */
export interface Outgoing {
  url: URL;
  init: RequestInit;
  /** Makes the request, with these changes. */
  fetch: (changes?: RequestInit) => Promise<Response>;
}

export const hasEvents = (response: Response): boolean =>
  response.ok && isEventStream(response.headers.get('content-type') ?? undefined);

const accepted = (): Response => new Response(null, { status: 202 });

/** The framework's headers, with its session and credentials, for a message that the guard makes itself. */
function headersLike({ headers: given }: RequestInit, message: Message): Headers {
  const list = headersForOwn([...new Headers(given)].flat(), new MirroredHeaders().of(message));
  const headers = new Headers();
  for (let at = 0; at < list.length; at += 2) headers.append(list[at]!, list[at + 1]!);
  return headers;
}

export class FetchConnection {
  readonly #seam: Seam;
  /** The open streams that belong to no request. */
  readonly #streams = new Set<EventStream>();
  /** The guard's messages for the framework, while it has no such stream open. */
  readonly #undelivered: Message[] = [];
  /** On the old SSE transport, the one stream that carries every reply. */
  #oldStream?: EventStream;
  /** The id of the event that brought a reply, which the framework needs if it is to resume after that. */
  readonly #eventIds = new Map<unknown, string | undefined>();
  #latest?: Outgoing;
  #dispatcher?: object;

  constructor(
    target: URL,
    options: ClientOptions,
    /** Whether the requests go to Node's own `fetch`, whose limits can be raised. */
    private readonly isPlainFetch: boolean,
  ) {
    this.#seam = new Seam(
      {
        target,
        toServer: (message) => this.#postOwn(message, this.#latest!),
        toCaller: (message) => this.#toCaller(message),
        offerDispatcher: (dispatcher) => void (this.#dispatcher = dispatcher),
      },
      options,
    );
  }

  get isOldSse(): boolean {
    return !!this.#oldStream;
  }

  /** Posts a request. The response has the server's reply, or the guard's if it refuses the call or a limit passes. */
  ask(message: Message & { id: string | number }, outgoing: Outgoing): Promise<Response> {
    const { init } = (this.#latest = outgoing);
    const signal = init.signal ?? undefined;
    const stop = new AbortController();
    const abort = (): void => stop.abort(signal?.reason);
    const release = (): void => signal?.removeEventListener('abort', abort);
    // All of a client's requests share one signal, whose limit on listeners `fetch` would have raised.
    if (signal) safely(() => setMaxListeners(Infinity, signal));
    signal?.addEventListener('abort', abort);
    let stream: EventStream | undefined;
    let plain: Response | undefined;
    let [isSent, isAnswered] = [false, false];

    return new Promise((resolve, reject) => {
      const respond = (response: Response): void => {
        isAnswered = true;
        resolve(response);
      };
      const send = async (sent: Message): Promise<void> => {
        isSent = true;
        const dispatcher = this.isPlainFetch && !('dispatcher' in init) && this.#dispatcher;
        const changes = {
          body: JSON.stringify(sent),
          signal: stop.signal,
          ...(dispatcher && { dispatcher }),
        };
        const response = await outgoing.fetch(changes as RequestInit);
        if (hasEvents(response)) {
          respond((stream = new EventStream(response)).response);
          return this.#readReplyStream(stream, request, stop.signal);
        }
        if (!response.ok) request.reject(new Ended(endingOfStatus(response.status)));
        if (!response.ok || response.status === 202 || !response.body) return respond(response);
        const text = await (plain = response).text();
        const reply = [parseJson(text)].flat().find((one) => isMessage(one) && one.id === message.id);
        if (reply) await this.#seam.fromServer({ ...reply, id: request.id }, () => {});
        request.reject(new Error('The server answered with no reply to the request'));
        respond(withBody(text, response));
      };
      const reply = (given: Message): void => {
        if (stream?.isOpen) stream.write(given, this.#eventIds.get(request.id));
        else if (isAnswered || this.#oldStream) this.#toCaller(given, this.#eventIds.get(request.id));
        else respond(plain ? withBody(JSON.stringify(given), plain) : Response.json(given));
        if (!isAnswered) respond(accepted());
        if (stop.signal.aborted) stream?.end();
      };
      const request: OpenRequest = this.#seam.ask(message, {
        signal,
        reply,
        send: (sent) =>
          send(sent)
            .catch((error: unknown) => {
              // After a limit the guard has stopped the request itself, and answers in the server's place.
              if (!stop.signal.aborted || signal?.aborted) reject(error);
              throw error;
            })
            .finally(release),
        cancel: (notification) => {
          if (!modernVersionOf(message)) this.#postOwn(notification, outgoing).catch(() => {});
          stop.abort();
        },
      });
      void request.done.catch(() => {}).finally(() => isSent || release());
    });
  }

  /** Posts a notification, or an answer to a server's request. */
  async tell(message: Message, outgoing: Outgoing): Promise<Response> {
    let response: Response | undefined;
    await this.#seam.tell(message, async (told) => {
      response = await outgoing.fetch({ body: JSON.stringify(told) });
    });
    return response ?? accepted();
  }

  /** Reads a stream that the framework opened with GET. `onEndpoint` is told where an old SSE server takes messages. */
  listen(response: Response, signal: RequestInit['signal'], onEndpoint: (address: string) => void): Response {
    const stream = new EventStream(response);
    this.#streams.add(stream);
    for (const message of this.#undelivered.splice(0)) stream.write(message);
    const read = this.#read(stream, undefined, (address) => {
      this.#oldStream = stream;
      onEndpoint(address);
    });
    void read.then(({ broken }) => {
      this.#streams.delete(stream);
      stream.end(broken);
      if (stream !== this.#oldStream) return;
      if (signal?.aborted || stream.isCancelled) this.#seam.closing();
      this.#seam.closed();
    });
    return stream.response;
  }

  /** The framework has ended its session. */
  close(): void {
    this.#seam.closing();
    this.#seam.closed();
  }

  async #readReplyStream(stream: EventStream, request: OpenRequest, stopped: AbortSignal): Promise<void> {
    const { broken, canResume } = await this.#read(stream, request);
    if (stopped.aborted) await request.done.catch(() => {});
    else if (stream.isCancelled) request.reject(new Ended({ outcome: 'cancelled', unexplained: true }));
    else if (!request.isOver && !(canResume && !modernVersionOf(request.message))) {
      request.reject(LOST);
      // Some clients would wait on for the reply until their own timeout, and no stream would be left for the deadline's.
      if (this.#seam.hasDeadline(request.message)) {
        stream.write(ownReply(request.message, LOST_RESULT));
        stream.end();
      }
    }
    stream.end(broken);
  }

  /** Passes a stream's messages through the seam until the server ends it. `request` is the one that it answers. */
  async #read(
    stream: EventStream,
    request?: OpenRequest,
    onEndpoint?: (address: string) => void,
  ): Promise<{ broken?: { error: unknown }; canResume: boolean }> {
    let canResume = false;
    try {
      for await (const frame of stream.frames()) {
        const { event = 'message', id, data = '' } = readFrame(frame);
        canResume ||= !!id;
        if (event === 'endpoint') onEndpoint?.(data.trim());
        const message = event === 'message' ? parseJson(data) : undefined;
        if (!isMessage(message)) {
          stream.pass(frame);
          continue;
        }
        const isReply = message.method === undefined;
        const known =
          isReply && request && message.id === request.message.id ? { ...message, id: request.id } : message;
        if (isReply) this.#eventIds.set(known.id, id);
        await this.#seam.fromServer(known, (passed) =>
          passed === known ? stream.pass(frame) : stream.write(passed, id),
        );
        if (isReply) this.#eventIds.delete(known.id);
      }
      return { canResume };
    } catch (error) {
      return { broken: { error }, canResume };
    }
  }

  #toCaller(message: Message, eventId?: string): void {
    // The newest stream is the one that resumes a request's, if any does.
    const stream = [...this.#streams].findLast(({ isOpen }) => isOpen);
    if (stream) stream.write(message, eventId);
    else if (this.#undelivered.push(message) > MAX_UNDELIVERED) this.#undelivered.shift();
  }

  /** Sends a message of the guard's own in the way that the framework sent `like`. Only the guard sees the answer. */
  async #postOwn(message: Message, like: Outgoing): Promise<void> {
    const response = await like.fetch({
      headers: headersLike(like.init, message),
      body: JSON.stringify(message),
      signal: AbortSignal.timeout(OWN_REQUEST_MS),
    });
    if (hasEvents(response)) return void this.#read(new EventStream(response));
    const reply = parseJson(await response.text());
    if (isMessage(reply) && reply.id === message.id) await this.#seam.fromServer(reply, () => {});
    else if (!response.ok)
      throw Object.assign(new Error(`HTTP ${response.status}`), { status: response.status });
  }
}
