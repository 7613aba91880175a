/** The client side of Streamable HTTP, for messages that it must pass on without understanding them. */
import { setTimeout as sleep } from 'node:timers/promises';
import { EventSourceParserStream } from 'eventsource-parser/stream';
import { TOOL_CALL } from '../conventions.js';
import { field, parseJson, textField } from '../fields.js';
import { toToolError } from '../replies.js';
import { type Message, PROTOCOL_VERSION } from '../sdk/shapes.js';
import { lineOf } from './lines.js';

const SERVER_ERROR = -32000;
const RECONNECT_MS = { first: 1_000, longest: 30_000 };
const RENEW_MS = 30_000;
const CLOSE_MS = 1_000;

interface Stream {
  lastEventId?: string;
  retryMs: number;
  signal: AbortSignal;
  /** Takes each message, and says whether it was the one that is awaited. */
  take(text: string): boolean;
}

/** A header holds plain ASCII, and anything else in base64 between marks. */
const headerValue = (text: string): string =>
  /^[\x21-\x7e]([\x20-\x7e]*[\x21-\x7e])?$/.test(text) && !text.startsWith('=?base64?')
    ? text
    : `=?base64?${Buffer.from(text).toString('base64')}?=`;

const statusError = ({ status }: Response): Error => Object.assign(new Error(`HTTP ${status}`), { status });

/** The specification says 404, and many servers say 400. */
const hasForgotten = async (response: Response): Promise<boolean> =>
  response.status === 404 || (response.status === 400 && /session/i.test(await response.clone().text()));

export class Remote {
  readonly #requests = new Map<unknown, AbortController>();
  #listening = new AbortController();
  #session?: string;
  #version?: string;
  #initialize?: Buffer;
  /** What the next message waits for: a server must have `initialized` before any request. */
  #ready: Promise<unknown> = Promise.resolve();
  #renewing?: Promise<void>;

  constructor(
    private readonly url: URL,
    private readonly headers: Headers,
    private readonly deliver: (line: Buffer) => void,
  ) {}

  get busy(): boolean {
    return this.#requests.size > 0;
  }

  send(line: Buffer, message: Message | undefined): void {
    if (line.toString('latin1', 0, 64).trim() === '' && line.length < 64) return;
    const { id, method, params } = message ?? {};
    const isModern = textField(params, '_meta', PROTOCOL_VERSION) !== undefined;
    if (method === 'notifications/cancelled') {
      this.#requests.get(field(params, 'requestId'))?.abort();
      // In the modern protocol, closing the request is the cancel.
      if (isModern) return;
    }
    if (method === 'initialize') this.#initialize = line;
    const awaited = method !== undefined && id !== undefined;
    const controller = new AbortController();
    if (awaited) this.#requests.set(id, controller);
    const sending = this.#ready
      .then(() => this.#exchange(line, message, controller.signal))
      .catch((error: unknown) => {
        if (awaited && !controller.signal.aborted) this.#fail(message!, isModern, error);
      })
      .finally(() => awaited && this.#requests.delete(id));
    if (method === 'notifications/initialized') this.#ready = sending.then(() => void this.#listen());
  }

  async close(): Promise<void> {
    this.#listening.abort();
    for (const request of this.#requests.values()) request.abort();
    if (this.#session) await this.#fetch('DELETE', {}, AbortSignal.timeout(CLOSE_MS)).catch(() => {});
  }

  #fetch(
    method: string,
    own: Record<string, string | undefined>,
    signal: AbortSignal,
    body?: Buffer,
  ): Promise<Response> {
    const headers = new Headers(this.headers);
    const all = {
      accept: 'application/json, text/event-stream',
      'mcp-session-id': this.#session,
      'mcp-protocol-version': this.#version,
      ...own,
    };
    for (const [name, value] of Object.entries(all)) if (value !== undefined) headers.set(name, value);
    // A redirect would carry the headers, which are often keys, to another address.
    return fetch(this.url, {
      method,
      headers,
      signal,
      body: body && new Uint8Array(body),
      redirect: 'manual',
    });
  }

  #post(line: Buffer, message: Message | undefined, signal: AbortSignal): Promise<Response> {
    const version = textField(message?.params, '_meta', PROTOCOL_VERSION);
    const name = textField(message?.params, 'name') ?? textField(message?.params, 'uri');
    const modern = version && {
      'mcp-protocol-version': version,
      'mcp-method': message?.method,
      'mcp-name': name && headerValue(name),
    };
    return this.#fetch('POST', { 'content-type': 'application/json', ...modern }, signal, line);
  }

  async #exchange(line: Buffer, message: Message | undefined, signal: AbortSignal): Promise<void> {
    const isRequest = message?.method !== undefined && message.id !== undefined;
    await this.#renewing?.catch(() => {});
    const session = this.#session;
    let response = await this.#post(line, message, signal);
    // The server has forgotten the session, and so ran nothing. A host on stdio has no way to start another.
    if (isRequest && session !== undefined && (await hasForgotten(response))) {
      await response.body?.cancel();
      if (session === this.#session) {
        this.#renewing ??= this.#renew().finally(() => (this.#renewing = undefined));
        await this.#renewing;
      }
      response = await this.#post(line, message, signal);
    }
    if (message?.method === 'initialize') this.#session = response.headers.get('mcp-session-id') ?? undefined;
    const take = (text: string): boolean => {
      const reply = parseJson(text);
      const isAwaited =
        isRequest && field(reply, 'id') === message.id && field(reply, 'method') === undefined;
      if (isAwaited && message.method === 'initialize')
        this.#version = textField(reply, 'result', 'protocolVersion');
      // The body of an HTTP error is a message only if it is the answer.
      if (isAwaited || response.ok) this.#pass(text);
      return isAwaited;
    };
    const stream: Stream = { retryMs: RECONNECT_MS.first, signal, take };
    let answered = await this.#read(response, stream);
    // A server may close the stream of a long call, and expect to be asked again.
    while (isRequest && !answered && response.ok && stream.lastEventId !== undefined) {
      await sleep(stream.retryMs, undefined, { signal });
      response = await this.#fetch('GET', { 'last-event-id': stream.lastEventId }, signal);
      answered = await this.#read(response, stream);
    }
    if (isRequest && !answered)
      throw response.ok
        ? new Error('The server closed the connection without an answer')
        : statusError(response);
  }

  /** If this fails, the old session stays, and so the next request tries again. */
  async #renew(): Promise<void> {
    const signal = AbortSignal.timeout(RENEW_MS);
    const fresh = { 'content-type': 'application/json', 'mcp-session-id': undefined };
    const response = await this.#fetch('POST', fresh, signal, this.#initialize);
    if (!response.ok) {
      await response.body?.cancel();
      throw statusError(response);
    }
    this.#listening.abort();
    this.#session = response.headers.get('mcp-session-id') ?? undefined;
    await this.#read(response, { retryMs: 0, signal, take: () => true });
    await (
      await this.#post(lineOf({ jsonrpc: '2.0', method: 'notifications/initialized' }), undefined, signal)
    ).body?.cancel();
    void this.#listen();
  }

  /** Resolves to whether the awaited message came. */
  async #read(response: Response, stream: Stream): Promise<boolean> {
    if (!response.body) return false;
    if (!response.headers.get('content-type')?.toLowerCase().includes('text/event-stream')) {
      const text = await response.text();
      return text.trim() !== '' && parseJson(text) !== undefined && stream.take(text);
    }
    const parser = new EventSourceParserStream({ onRetry: (ms) => (stream.retryMs = ms) });
    try {
      for await (const { id, event, data } of response.body
        .pipeThrough(new TextDecoderStream())
        .pipeThrough(parser)) {
        stream.lastEventId = id ?? stream.lastEventId;
        if (data && (event ?? 'message') === 'message' && stream.take(data)) return true;
      }
    } catch (error) {
      if (stream.lastEventId === undefined || stream.signal.aborted) throw error;
    }
    return false;
  }

  /** The stream for messages that belong to no request. */
  async #listen(): Promise<void> {
    const { signal } = (this.#listening = new AbortController());
    const stream: Stream = { retryMs: RECONNECT_MS.first, signal, take: (text) => (this.#pass(text), false) };
    for (let failures = 0; !signal.aborted;) {
      try {
        const response = await this.#fetch('GET', { 'last-event-id': stream.lastEventId }, signal);
        // A server that offers none says so with a 405.
        if (response.status >= 300 && response.status < 500) return await response.body?.cancel();
        failures = response.ok ? 0 : failures + 1;
        await (response.ok ? this.#read(response, stream) : response.body?.cancel());
      } catch {
        failures++;
      }
      await sleep(Math.min(RECONNECT_MS.longest, Math.max(stream.retryMs, 100) * 2 ** failures));
    }
  }

  /** On stdio a message is one line. In JSON, a line end can only be spacing. */
  #pass(text: string): void {
    this.deliver(Buffer.from(`${text.replace(/[\r\n]/g, '')}\n`));
  }

  #fail({ id, method }: Message, isModern: boolean, error: unknown): void {
    const own = toToolError(error);
    const answer =
      method === TOOL_CALL
        ? { result: { ...own, ...(isModern && { resultType: 'complete' }) } }
        : { error: { code: SERVER_ERROR, message: own.content[0]?.text } };
    this.deliver(lineOf({ jsonrpc: '2.0', id, ...answer }));
  }
}
