/** One HTTP request on its way to the server, and the answer on its way back. */
import type { ClientRequest, IncomingMessage, ServerResponse } from 'node:http';
import { field } from '../../../protocol/fields.js';
import { limitSize } from '../collections.js';
import { CALLER_LEFT } from '../core/connection.js';
import { type CallEnding, endingOfError } from '../core/ending.js';
import { isRequest, type Message } from '../core/messages.js';
import { toToolError } from '../core/replies.js';
import { canDecode, decoded, isEventStream } from '../wrap/response.js';
import { batchOf, type Body, bytesOf, type Part, partsOf, readBody } from './bodies.js';
import { Caller, type Callers, sessionKey } from './callers.js';
import { type Carrier, Channel, type ChannelContext } from './channel.js';
import type { Downtime } from './downtime.js';
import { endingOfJson, endingOfStatus, inOwnWords, REDIRECTED } from './endings.js';
import { frameOf, readFrame } from './events.js';
import { addressForCaller, type HeaderList, headersForCaller, headersToSend } from './headers.js';
import type { Leftovers } from './leftovers.js';
import { Outlet } from './outlet.js';
import { relayEvent, relayFrames, relayReplies } from './relay.js';
import type { Target } from './upstream.js';

const MAX_EVENT_IDS = 100;
/** With these, a gateway says that the server behind it is down. */
const SERVER_DOWN = [502, 503, 504];

export interface ExchangeContext extends ChannelContext {
  callers: Callers<Exchange>;
  downtime: Downtime;
  /** The streams of the old SSE transport, by the path to which their callers post. */
  oldStreams: Map<string, Exchange>;
  open: Set<Exchange>;
  leftovers: Leftovers;
  maxAnswerBytes: number;
}

export class Exchange implements Carrier {
  readonly outlet: Outlet;
  readonly awaited = new Map<unknown, Message>();
  channel?: Channel;
  #caller?: Caller<Exchange>;
  /** Where this request's replies are due. On the old transport, that is the caller's one stream. */
  #carrier: Exchange = this;
  #requests: Message[] = [];
  #onward?: ClientRequest;
  #isServerDone = false;
  #hasOwnReply = false;
  /** The answer is a stream that is open for as long as the caller likes. */
  #isEndless = false;
  /** The ids of the latest events, from any of which the caller may resume. */
  #eventIds?: Set<string>;
  #retryMs = 0;
  #resumes?: Exchange;
  #postPath?: string;

  constructor(
    private readonly context: ExchangeContext,
    private readonly request: IncomingMessage,
    response: ServerResponse,
    public target: Target,
  ) {
    this.outlet = new Outlet(request, response);
    response.on('close', () => this.#responseClosed(response.writableEnded));
  }

  /** Whether a drain must wait for it. */
  get isBusy(): boolean {
    // A server may never end its answer to a call that was cancelled.
    if (this.awaited.size === 0) return this.outlet.isOpen && !this.#isEndless && !this.#isDue;
    return [...this.awaited.values()].some(({ method }) => method !== 'subscriptions/listen');
  }

  /** Sends a request that has no MCP message in it. Without a `body`, the caller's own is streamed. */
  pass(body?: Buffer): void {
    const { method, headers } = this.request;
    const lastEventId = headers['last-event-id']?.toString();
    const isAboutSession = headers['mcp-session-id'] && (method === 'DELETE' || this.#isListening);
    if (isAboutSession || (this.#isListening && lastEventId)) {
      const caller = (this.#caller = this.context.callers.enter(this.request, this));
      if (method === 'DELETE') caller.deleting++;
      else if (lastEventId)
        this.#resumes = [...caller.exchanges].find((one) => one.#eventIds?.has(lastEventId));
      this.channel = this.#resumes?.channel ?? (isAboutSession ? caller.channel() : undefined);
    }
    this.#forward(body);
  }

  /** Gives a POST's messages to the core, and sends the server those that it lets through. */
  post(
    body: Body,
    parts: Part[],
    isBatch: boolean,
    oldStream: Exchange | undefined,
    isTurnedAway: boolean,
  ): void {
    const { request, outlet } = this;
    const caller = oldStream ? undefined : (this.#caller = this.context.callers.enter(request, this));
    const channel = (this.channel = oldStream?.channel ?? caller!.channel());
    this.#carrier = oldStream ?? this;
    channel.target ??= this.target;
    outlet.isBatch = isBatch;
    const passed: Buffer[] = [];
    let isChanged = false;
    for (const part of parts) {
      if (caller?.kind === 'post' && !isRequest(part.message)) caller.overhear(part.message);
      const bytes = channel.fromCaller(part, this.#carrier, { headers: request.headers }, isTurnedAway);
      if (bytes) passed.push(bytes);
      if (bytes && isRequest(part.message)) this.#requests.push(part.message);
      isChanged ||= bytes !== part.bytes;
    }
    if (!isChanged) this.#forward(body.raw);
    else if (passed.length > 0) this.#forward(isBatch ? batchOf(passed) : passed[0], true);
    else if (this.awaited.size === 0) outlet.finish();
  }

  /** Records the requests of a POST that the proxy has no room for. */
  recordRefusal(requests: Message[], ending: CallEnding): void {
    this.#caller = this.context.callers.enter(this.request, this);
    // A channel of their own keeps their ids apart from those of the calls that are running.
    const channel = new Channel(this.context, 'post', { client: this.#caller.client });
    for (const request of requests) channel.recordRefusal(request, { headers: this.request.headers }, ending);
  }

  sendOwn(message: Message): void {
    if (message.method === undefined) this.outlet.reply(bytesOf(message));
    else this.outlet.notify(bytesOf(message));
  }

  answered(isOwn: boolean): void {
    this.#hasOwnReply ||= isOwn;
    if (this.awaited.size > 0 || this.#postPath) return;
    // A server that was told to stop may never end its answer.
    if (isOwn || (this.#hasOwnReply && this.outlet.isStreaming)) this.outlet.finish();
    if (this.#isServerDone && !this.outlet.isOpen && this.outlet.held.length === 0) this.#close();
  }

  /** The proxy is ending. */
  stop(): void {
    const error = new Error('The proxy stopped before the server had answered');
    if (this.isBusy) this.#fail({ outcome: 'lost' }, error, 503);
    else this.outlet.finish();
    this.#close();
  }

  get #isListening(): boolean {
    return this.request.method === 'GET' && this.outlet.acceptsStream;
  }

  /** Whether the server's answer to this request is where the replies to its requests come. */
  get #isDue(): boolean {
    return this.#carrier === this && this.#requests.length > 0;
  }

  #forward(body: Buffer | undefined, isRewritten = false): void {
    const { request, context } = this;
    const headers = headersToSend(this.target.headers, request, body, {
      isRewritten,
      isRead: !!this.channel || this.#isListening,
    });
    context.open.add(this);
    const onward = (this.#onward = context.upstream.request(request.method, {
      path: this.target.path,
      headers,
    }));
    let hasAnswered = false;
    onward.on('error', (error) => {
      if (hasAnswered || this.#isServerDone) return;
      const failure = inOwnWords(error, false);
      this.#noteDown(endingOfError(failure));
      void this.#serverDone(failure);
    });
    onward.on('response', (answer) => {
      hasAnswered = true;
      this.#take(answer).catch((error: unknown) => this.#serverDone(inOwnWords(error, true)));
    });
    onward.on('close', () => hasAnswered || void this.#serverDone(inOwnWords(undefined, true)));
    if (body) onward.end(body);
    else request.pipe(onward);
  }

  async #take(answer: IncomingMessage): Promise<void> {
    const { outlet, context } = this;
    const status = answer.statusCode!;
    const { 'content-type': type = '', 'content-encoding': encoding } = answer.headers;
    const headers = headersForCaller(answer, this.request, context.upstream.url);
    const isOk = status >= 200 && status < 300;
    outlet.noteCors(headers);
    this.#noteStatus(answer, isOk);
    if (this.#isListening && SERVER_DOWN.includes(status)) this.#noteDown(endingOfStatus(status));
    else context.downtime.answered();

    const isDue = this.#isDue;
    if (isOk && isEventStream(type) && canDecode(encoding) && (isDue || this.#isListening))
      return this.#relayEvents(answer, headers);
    if (isDue && status !== 202 && /json/i.test(type) && canDecode(encoding))
      return this.#relayJson(answer, headers, isOk, await readBody(answer, encoding, context.maxAnswerBytes));

    const refusal = isOk ? undefined : endingOfStatus(status);
    // A caller that must sign in or wait will try to resume again.
    if (refusal && this.#resumes && (status >= 500 || [400, 404, 405, 410].includes(status))) {
      this.#takeOver();
      const error = new Error(`The server could not resume the call's stream (HTTP ${status})`);
      this.#fail(endingOfError(error), error);
      return this.#close();
    }
    const notMcp = (): CallEnding =>
      endingOfError(new Error(`The server's answer is not MCP (HTTP ${status})`));
    const ending = refusal ?? (!isDue ? undefined : status === 202 ? REDIRECTED : notMcp());
    if (ending && !this.#refused(ending, status)) return;
    if (!outlet.isOpen) return this.#close();
    this.#isEndless = isEventStream(type);
    answer.on('error', (error) => void this.#serverDone(inOwnWords(error, true)));
    answer.on('end', () => (this.#isServerDone = true));
    outlet.pipe(answer, headers);
  }

  /** A request that has calls reports the failure as theirs. */
  #noteDown(ending: CallEnding): void {
    if (this.#requests.length === 0 && !this.#resumes)
      this.context.downtime.failed(ending, this.request.headers, this.#isListening);
  }

  /** Keeps the list of callers in step with what the server makes of their sessions. */
  #noteStatus({ statusCode, headers }: IncomingMessage, isOk: boolean): void {
    const { request, channel, context } = this;
    const caller = this.#caller;
    if (isOk && channel && request.method === 'POST') channel.target = this.target;
    if (!caller) return;
    if (isOk) caller.isKnown = true;
    if (caller.kind === 'session' && (request.method === 'DELETE' ? isOk : statusCode === 404))
      context.callers.forget(caller);
    if (isOk && request.method === 'DELETE') {
      for (const other of caller.exchanges) other.#abandonAll(CALLER_LEFT);
      channel?.callerLeft();
    }
    const hello = isOk && this.#requests.find(({ method }) => method === 'initialize');
    const session = headers['mcp-session-id']?.toString();
    if (hello)
      context.callers.introduced(
        caller,
        session && sessionKey(request, session),
        field(hello.params, 'clientInfo'),
      );
  }

  /** Ends this request's calls on an HTTP status, and returns whether the server's answer can still be passed on. */
  #refused(ending: CallEnding, status: number): boolean {
    const canPass = !this.outlet.hasBegun;
    const error = canPass ? undefined : Object.assign(new Error(`HTTP ${status}`), { status });
    for (const request of this.#requests)
      if (this.#carrier.awaited.has(request.id)) this.channel?.abandon(request, this.#carrier, ending, error);
    if (canPass) return true;
    this.outlet.finish();
    this.#close();
    return false;
  }

  async #relayJson(answer: IncomingMessage, headers: HeaderList, isOk: boolean, body: Body): Promise<void> {
    const { outlet, channel } = this;
    const status = answer.statusCode!;
    this.#isServerDone = true;
    const { parts } = isOk ? partsOf(body.plain) : { parts: [] };
    const isUnchanged = relayReplies(parts, outlet, (message, deliver) =>
      channel?.fromServer(message, { carrier: this, deliver }),
    );
    if (this.awaited.size > 0) await channel?.repliesSent();
    if (this.awaited.size > 0 && !this.#refused(endingOfJson(status, body.plain), status)) return;
    if ((!isOk || isUnchanged()) && outlet.isOpen && !outlet.hasBegun) outlet.pass(answer, headers, body.raw);
    else outlet.finish(status, headers);
    this.#close();
  }

  #relayEvents(answer: IncomingMessage, headers: HeaderList): void {
    const { outlet } = this;
    const source = (outlet.source = decoded(answer, answer.headers['content-encoding']));
    this.#isEndless = this.#isListening;
    this.#takeOver();
    outlet.stream(headers, answer.statusCode);
    if (this.#hasOwnReply) this.answered(false);

    source.on('error', (error) => void this.#serverDone(inOwnWords(error, true)));
    relayFrames(source, outlet, this.context.maxAnswerBytes, {
      relay: (frame) => this.#relayFrame(frame),
      // A caller that resumed would only meet the same event again.
      failed: () => (this.#eventIds = undefined),
      ended: (rest) => {
        if (this.awaited.size === 0 && !this.#hasOwnReply) outlet.write(rest);
        void this.#serverDone();
      },
    });
  }

  #relayFrame(frame: Buffer): boolean {
    const { outlet, channel } = this;
    const { event = 'message', id, data = '', retryMs } = readFrame(frame);
    if (id && this.awaited.size > 0 && !this.#postPath)
      limitSize((this.#eventIds ??= new Set()).add(id), MAX_EVENT_IDS);
    this.#retryMs = retryMs ?? this.#retryMs;
    if (!channel && event === 'endpoint') return this.#beginOldStream(frame, data.trim());
    const { parts } = channel && event === 'message' ? partsOf(Buffer.from(data)) : { parts: [] };
    relayEvent({ frame, id, parts }, outlet, (message, deliver) => {
      // A question on the stream of one request is that request's.
      const asker = isRequest(message) && this.#requests.length === 1 ? this.#requests[0] : undefined;
      channel?.fromServer(message, { carrier: this, deliver, relatedRequestId: asker?.id });
    });
    return !!channel || data.trim() === '';
  }

  /** A stream of the old transport begins with the address to which its caller must post. */
  #beginOldStream(frame: Buffer, address: string): boolean {
    const { context, request } = this;
    const passed = addressForCaller(address, request, context.upstream.url);
    this.outlet.write(passed === address ? frame : frameOf(passed, undefined, 'endpoint'));
    const base = `http://proxy${request.url}`;
    if (!URL.canParse(passed, base)) return false;
    const { pathname, search } = new URL(passed, base);
    this.#postPath = pathname + search;
    this.channel = new Caller(context, '', 'sse').channel();
    context.oldStreams.set(this.#postPath, this);
    return true;
  }

  /** Takes the calls of the stream that this request resumes. */
  #takeOver(): void {
    const earlier = this.#resumes;
    this.#resumes = undefined;
    if (!earlier) return;
    for (const request of earlier.awaited.values()) this.channel?.expect(request, this);
    earlier.awaited.clear();
    this.outlet.held.push(...earlier.outlet.held.splice(0));
    this.#requests = earlier.#requests;
    this.#eventIds = earlier.#eventIds;
    this.#retryMs = earlier.#retryMs;
    this.#hasOwnReply = earlier.#hasOwnReply;
    if (earlier.outlet.isOpen) earlier.outlet.cut();
    earlier.#close();
  }

  /** The server's answer has ended, or with an `error` has broken off or never begun. */
  async #serverDone(error?: Error): Promise<void> {
    if (this.#isServerDone) return;
    this.#isServerDone = true;
    const { outlet } = this;
    if (error) this.#onward?.destroy();
    if (this.awaited.size > 0) await this.channel?.repliesSent();
    // A server closes the streams of a session that its caller has ended.
    if (this.#caller?.deleting) this.#abandonAll(CALLER_LEFT);
    this.#takeOver();
    if (!error && this.awaited.size === 0) outlet.finish();
    else {
      const failure = error ?? inOwnWords(undefined, true);
      if (this.#eventIds && this.awaited.size > 0 && outlet.isStreaming) {
        // A server may close the stream of a long call, and expect to be asked again.
        this.#awaitResumption(endingOfError(failure));
        return outlet.finish();
      }
      this.#fail(endingOfError(failure), failure);
    }
    this.#close();
  }

  /** Ends the calls that await the server, and tells their caller why. */
  #fail(ending: CallEnding, error: Error, status = 502): void {
    const { outlet } = this;
    const carrier = this.#carrier;
    const due = (carrier === this ? [...this.awaited.values()] : this.#requests).filter(({ id }) =>
      carrier.awaited.has(id),
    );
    for (const request of due) this.channel?.abandon(request, carrier, ending, error);
    if (due.length === 0 && outlet.held.length === 0)
      return outlet.refuse(status, toToolError(error).content[0]!.text);
    // A model can act on a tool's error result. For any other request, the status says what a dead server would.
    const isForModel =
      this.#isListening || this.#hasOwnReply || due.some(({ method }) => method === 'tools/call');
    outlet.finish(isForModel ? 200 : status);
  }

  #abandonAll(ending: CallEnding): void {
    for (const request of this.awaited.values()) this.channel?.abandon(request, this, ending);
  }

  #awaitResumption(otherwise: CallEnding): void {
    this.context.leftovers.keep(this, this.#retryMs, () => {
      this.#abandonAll(otherwise);
      this.#close();
    });
  }

  #responseClosed(isFinished: boolean): void {
    const { context } = this;
    if (context.leftovers.has(this)) return;
    if (!isFinished && this.#eventIds && this.awaited.size > 0) {
      this.#dropServer();
      return this.#awaitResumption(CALLER_LEFT);
    }
    // In a session the server has had a cancel, and a reply that comes all the same gives the call's true duration.
    if (isFinished && this.#onward && !this.#isServerDone && this.channel?.kind === 'session') {
      this.outlet.source?.resume();
      return context.leftovers.keep(this, 0, () => this.#close());
    }
    this.#close();
  }

  #dropServer(): void {
    const { complete } = this.request;
    if (!this.#isServerDone || !complete) this.#onward?.destroy();
    // The rest of an upload must be read, or the caller's connection would be stuck.
    if (!complete) this.request.unpipe().resume();
    this.#isServerDone = true;
  }

  #close(): void {
    const { context, request } = this;
    this.#dropServer();
    this.#abandonAll(CALLER_LEFT);
    context.open.delete(this);
    context.leftovers.release(this);
    if (this.#postPath && context.oldStreams.get(this.#postPath) === this) {
      context.oldStreams.delete(this.#postPath);
      this.channel?.callerLeft();
    }
    const caller = this.#caller;
    this.#caller = undefined;
    if (caller && request.method === 'DELETE') caller.deleting--;
    if (caller) context.callers.leave(caller, this);
  }
}
