/** The session that protocols before 2026-07-28 have: its id, its renewal, and its stream of the server's own messages. */
import { setTimeout as sleep } from 'node:timers/promises';
import { field, parseJson, textField } from '../../../protocol/fields.js';
import { RPC } from '../../../protocol/rpc-codes.js';
import { INITIALIZED, isRequest, type Message } from '../core/messages.js';
import { type Endpoint, type HeaderValues, RedirectError } from './endpoint.js';
import { lineOf } from './lines.js';
import { type HttpResponse, messageIn, type StreamPosition } from './response.js';

const RECONNECT_MS = { least: 100, usual: 1_000, longest: 30_000 };
const MIN_RENEWAL_MS = 30_000;
const CLOSE_MS = 1_000;

/** For an unknown session the specification says 404, and many servers say 400. */
async function hasForgotten(response: HttpResponse): Promise<boolean> {
  if (response.status !== 400 || response.isStream) return response.status === 404;
  const text = await response.text();
  // A refusal of the arguments may speak of a session of the tool's own.
  return /session/i.test(text) && field(parseJson(text), 'error', 'code') !== RPC.invalidParams;
}

export class Session {
  #id?: string;
  #version?: string;
  #initialize?: Buffer;
  #renewing?: Promise<void>;
  #listening = new AbortController();

  constructor(
    private readonly endpoint: Endpoint,
    private readonly onMessage: (text: string) => void,
  ) {}

  get #headers(): HeaderValues {
    return { 'mcp-session-id': this.#id, 'mcp-protocol-version': this.#version };
  }

  async post(
    line: Buffer,
    message: Message | undefined,
    headers: HeaderValues,
    signal: AbortSignal,
  ): Promise<HttpResponse> {
    const send = (): Promise<HttpResponse> =>
      this.endpoint.send('POST', { ...this.#headers, ...headers }, signal, line);
    await this.#renewing?.catch(() => {});
    const id = this.#id;
    let response = await send();
    // The server has forgotten the session, and so ran nothing. A host on stdio has no way to start another.
    if (isRequest(message) && id !== undefined && (await hasForgotten(response))) {
      response.discard();
      while (this.#renewing) await this.#renewing.catch(() => {});
      signal.throwIfAborted();
      if (id === this.#id) await (this.#renewing = this.#renew(signal));
      response = await send();
    }
    if (message?.method === 'initialize') {
      this.#initialize = line;
      this.#id = response.header('mcp-session-id');
    }
    return response;
  }

  /** Notes the protocol version in the result of `initialize`. */
  agreed(result: unknown): void {
    this.#version = textField(result, 'protocolVersion');
  }

  /** Goes on with a request's stream that has ended, after the pause that the server asked for. */
  async resume(position: StreamPosition, signal: AbortSignal): Promise<HttpResponse> {
    await sleep(position.retryMs ?? RECONNECT_MS.usual, undefined, { signal });
    return this.#get(position, signal);
  }

  #get(position: StreamPosition, signal: AbortSignal): Promise<HttpResponse> {
    return this.endpoint.send('GET', { ...this.#headers, 'last-event-id': position.lastEventId }, signal);
  }

  /** Keeps open the stream for messages that belong to no request. */
  async listen(): Promise<void> {
    this.#listening.abort();
    const { signal } = (this.#listening = new AbortController());
    const position: StreamPosition = {};
    for (let failures = 0; !signal.aborted;) {
      try {
        const response = await this.#get(position, signal);
        if (!response.ok) response.discard();
        // A server that offers no such stream answers 405.
        if (!response.ok && response.status < 500) return;
        failures = response.ok ? 0 : failures + 1;
        if (response.ok)
          for await (const event of response.events(position))
            if (messageIn(event)) this.onMessage(event.data);
      } catch (error) {
        if (error instanceof RedirectError) return;
        failures++;
      }
      const { retryMs = RECONNECT_MS.usual } = position;
      await sleep(Math.min(RECONNECT_MS.longest, Math.max(retryMs, RECONNECT_MS.least) * 2 ** failures));
    }
  }

  async close(): Promise<void> {
    this.#listening.abort();
    if (!this.#id) return;
    const deleting = this.endpoint.send('DELETE', this.#headers, AbortSignal.timeout(CLOSE_MS));
    await deleting.then((response) => response.discard()).catch(() => {});
  }

  /**
   * Starts a new session. The attempt lasts while its request does, and at least 30 s, so that a server that is slow
   * to start is still reached. If it fails, the next request tries again.
   */
  async #renew(needed: AbortSignal): Promise<void> {
    const renewal = new AbortController();
    const { signal } = renewal;
    const giveUp = (): void => renewal.abort();
    const timer = setTimeout(
      () => (needed.aborted ? giveUp() : needed.addEventListener('abort', giveUp)),
      MIN_RENEWAL_MS,
    );
    try {
      const withoutId = { ...this.#headers, 'mcp-session-id': undefined };
      const response = await this.endpoint.send('POST', withoutId, signal, this.#initialize);
      if (!response.ok) {
        response.discard();
        throw response.error;
      }
      for await (const event of response.events()) {
        const refusal = textField(messageIn(event), 'error', 'message');
        if (refusal !== undefined) throw new Error(`The server refused a new session: ${refusal}`);
        if (field(messageIn(event), 'result')) break;
      }
      const id = response.header('mcp-session-id');
      const initialized = lineOf({ jsonrpc: '2.0', method: INITIALIZED });
      const withId = { ...withoutId, 'mcp-session-id': id };
      (await this.endpoint.send('POST', withId, signal, initialized)).discard();
      this.#id = id;
      void this.listen();
    } finally {
      clearTimeout(timer);
      this.#renewing = undefined;
    }
  }
}
