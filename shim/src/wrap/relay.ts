/** Stands between a host and a server, and runs their messages through the same core as `instrument`. */
import { ROOT_CONTEXT } from '@opentelemetry/api';
import { CONNECT, TOOL_CALL } from '../../../protocol/conventions.js';
import { field, parseJson, textField } from '../../../protocol/fields.js';
import type { Call, TransportKind } from '../call.js';
import { CallSpan } from '../call-span.js';
import type { InstrumentOptions } from '../options.js';
import { monitorFor } from '../registry.js';
import { Connection } from '../sdk/connection.js';
import { dispatch } from '../sdk/dispatch.js';
import {
  type HandlerContext,
  type Message,
  PROTOCOL_VERSION,
  signalOf,
  type Transport,
} from '../sdk/shapes.js';
import { linkingMeta } from '../sdk/trace-context.js';
import { upstreamOf } from '../upstream.js';
import { type Verdict, verdictOfRelayed } from '../verdict.js';
import { WaitTools } from '../wait-tools.js';
import { safely } from '../warn.js';
import { withMeta } from './edit-meta.js';
import { lineOf, MAX_LINE_BYTES } from './lines.js';
import { ownRequest } from './messages.js';

const HANDSHAKES = ['initialize', 'server/discover'];
const SERVER_INFO = 'io.modelcontextprotocol/serverInfo';
// A server that honours a cancel never answers, so what is remembered of such calls must be bounded.
const MAX_CUT_OFF = 1_000;
const LEAST_HANG_MS = 1_000;
const OWN_ID = 'tailwatch-discover';
const MAX_DISCOVERY_MS = 10_000;

export interface Ends {
  toHost(line: Buffer): void;
  toServer(line: Buffer, message: Message | undefined): void;
  /** For a server that gives no name. */
  fallbackName: string;
  transport: TransportKind;
}

function read(line: Buffer): Message | undefined {
  const message = line.length <= MAX_LINE_BYTES ? parseJson(line.toString()) : undefined;
  return field(message, 'jsonrpc') === '2.0' ? (message as Message) : undefined;
}

export class Relay {
  /** The bytes of each message that passes unchanged. */
  readonly #lines = new WeakMap<Message, Buffer>();
  readonly #waitTools = new WaitTools();
  readonly #working = new Map<unknown, { call: Call; cancel: AbortController; done: () => void }>();
  readonly #cutOff = new Map<unknown, Call>();
  readonly #listings = new Set<unknown>();
  readonly #transport: Transport;
  #connection?: Connection;
  #handshake?: { id: unknown; method: string; began: number };
  #clientInfo: unknown;
  #hasFailed = false;
  /** The host's lines, while the server is asked for its name. */
  #held?: Buffer[];

  constructor(
    private readonly options: InstrumentOptions,
    private readonly ends: Ends,
  ) {
    this.#transport = {
      start: () => Promise.resolve(),
      onmessage: (message) => this.#forward(message),
      send: (message) => Promise.resolve(ends.toHost(this.#lines.get(message) ?? lineOf(message))),
    };
  }

  fromHost(line: Buffer): void {
    if (this.#held) return void this.#held.push(line);
    const message = read(line);
    if (!message) return this.ends.toServer(line, undefined);
    this.#lines.set(message, line);
    const { id, method = '', params } = message;
    const isModern = id !== undefined && field(params, '_meta', PROTOCOL_VERSION) !== undefined;
    if (isModern && !this.#connection && !this.#handshake && !HANDSHAKES.includes(method))
      return this.#discover(line, params);
    // Nothing can be reported before the server has given its name.
    if (!this.#connection && id !== undefined && HANDSHAKES.includes(method)) {
      this.#handshake = { id, method, began: performance.now() };
      this.#clientInfo = field(params, 'clientInfo');
    } else if (id !== undefined && method && method !== 'ping') this.#connect(undefined);
    this.#transport.onmessage?.(message);
  }

  fromServer(line: Buffer): void {
    const message = read(line);
    if (!message) return this.ends.toHost(line);
    if (message.id === OWN_ID) return this.#discovered(message);
    this.#lines.set(message, line);
    if (message.method === undefined && safely(() => this.#answered(message)) === 'swallow') return;
    void this.#transport.send(message);
    if (message.method === undefined) this.#working.get(message.id)?.done();
  }

  /** The host has closed its end. Replies still pass, but nobody is known to wait for them. */
  hostLeft(): void {
    this.#discovered(undefined);
    this.abandonHandshake();
    this.#transport.onclose?.();
  }

  /** Resolves once the host has the replies that wait for a gap after their progress. */
  async repliesSent(): Promise<void> {
    await this.#connection?.repliesSent();
  }

  /** A server that hangs at its start has no name yet, and would leave no trace. */
  abandonHandshake(): void {
    if (this.#handshake && performance.now() - this.#handshake.began > LEAST_HANG_MS)
      this.serverFailed(new Error('The server had not answered when its host left'));
  }

  /** The server ended, or could not be started. Before it has answered, that is a failure to connect. */
  serverFailed(error: unknown): void {
    if (this.#connection || this.#hasFailed) return;
    this.#hasFailed = true;
    this.#handshake ??= { id: undefined, method: CONNECT, began: performance.now() };
    safely(() =>
      this.#noteHandshake(CONNECT, undefined, { outcome: 'error', error, upstream: upstreamOf(error) }),
    );
  }

  /** A modern host needs no handshake, so the wrapper asks for the server's name itself. */
  #discover(first: Buffer, params: unknown): void {
    const message = ownRequest(OWN_ID, 'server/discover', params);
    this.#held = [first];
    setTimeout(() => this.#discovered(undefined), MAX_DISCOVERY_MS).unref();
    this.ends.toServer(lineOf(message), message);
  }

  #discovered(reply: Message | undefined): void {
    const held = this.#held;
    if (!held) return;
    this.#held = undefined;
    this.#handshake = { id: OWN_ID, method: CONNECT, began: performance.now() };
    this.#connect(field(reply?.result, '_meta', SERVER_INFO) ?? field(reply?.result, 'serverInfo'));
    for (const line of held) this.fromHost(line);
  }

  #connect(serverInfo: unknown): Connection | undefined {
    const info = {
      name: textField(serverInfo, 'name') ?? this.ends.fallbackName,
      version: textField(serverInfo, 'version'),
    };
    const protocol = { _serverInfo: info, getClientVersion: (): unknown => this.#clientInfo };
    const relayed = { waitTools: this.#waitTools, transport: this.ends.transport };
    return (this.#connection ??= safely(
      () =>
        new Connection(
          {
            protocol,
            tools: undefined,
            options: this.options,
            monitor: monitorFor(info, this.options),
            relayed,
          },
          this.#transport,
        ),
    ));
  }

  #noteHandshake(method: string, serverInfo: unknown, verdict: Verdict): void {
    const ms = performance.now() - (this.#handshake?.began ?? 0);
    const info = {
      name: textField(serverInfo, 'name') ?? this.ends.fallbackName,
      version: textField(serverInfo, 'version'),
    };
    const facts = {
      method,
      side: 'proxy',
      wait: false,
      args: undefined,
      client: {},
      serverVersion: info.version,
      transport: this.ends.transport,
      parent: ROOT_CONTEXT,
    } as const;
    new CallSpan(monitorFor(info, this.options).spans, facts, {}, ms).end(verdict, ms);
  }

  #answered(reply: Message): 'swallow' | undefined {
    const { id, result, error } = reply;
    if (this.#listings.delete(id)) this.#waitTools.learn(result);
    if (!this.#connection && this.#handshake && this.#handshake.id === id) {
      const serverInfo = field(result, 'serverInfo') ?? field(result, '_meta', SERVER_INFO);
      const { method } = this.#handshake;
      // An older server's refusal to be discovered is no failure.
      if (error !== undefined && method === 'initialize') this.serverFailed(error);
      if (error === undefined) this.#noteHandshake(method, serverInfo, { outcome: 'ok' });
      if (error === undefined) this.#connect(serverInfo);
    }
    const working = this.#working.get(id);
    if (working && !working.call.ending) working.call.settle(verdictOfRelayed(reply));

    const late = working ? undefined : this.#cutOff.get(id);
    if (!late) return undefined;
    this.#cutOff.delete(id);
    this.#connection?.release(late);
    late.span.followUp(verdictOfRelayed(reply).outcome, late.monitor.now() - late.startedAt);
    // The host has had its one answer.
    return late.ending?.verdict.outcome === 'timeout' ? 'swallow' : undefined;
  }

  #forward(message: Message): void {
    const { id, method, params } = message;
    const line = this.#lines.get(message) ?? lineOf(message);
    if (method === 'tools/list' && this.#listings.size < MAX_CUT_OFF) this.#listings.add(id);
    if (method === 'notifications/cancelled') this.#working.get(field(params, 'requestId'))?.cancel.abort();
    const call = method === TOOL_CALL ? this.#connection?.claim(id) : undefined;
    // A careless host's second call with one id cannot be told from its first.
    if (!call || id === undefined || this.#working.has(id)) return this.ends.toServer(line, message);

    const cancel = new AbortController();
    const handle = (context: HandlerContext): Promise<void> =>
      new Promise((resolve) => {
        const done = (): void => resolve(void this.#working.delete(id));
        this.#working.set(id, { call, cancel, done });
        this.#cutOff.delete(id);
        signalOf(context).addEventListener('abort', () => {
          if (!this.#working.has(id)) return;
          done();
          this.#rememberCutOff(id, call);
          if (!cancel.signal.aborted) this.#cancelAtServer(id, params);
        });
        const isLinked = params && call.monitor.queue.exports;
        this.ends.toServer(isLinked ? withMeta(line, linkingMeta(params, call.span)) : line, message);
      });
    const release = (): void => {
      if (this.#cutOff.get(id) !== call) this.#connection?.release(call);
    };
    // Only the shim's own answers come back here: the server's have gone to the host already, in their order.
    void dispatch(call, { signal: cancel.signal, requestId: id }, handle, release).then((own) => {
      const isModern = field(params, '_meta', PROTOCOL_VERSION) !== undefined;
      if (own)
        void this.#transport.send({
          jsonrpc: '2.0',
          id,
          result: { ...own, ...(isModern && { resultType: 'complete' }) },
        });
    });
  }

  #rememberCutOff(id: unknown, call: Call): void {
    this.#cutOff.set(id, call);
    for (const [oldest, forgotten] of this.#cutOff) {
      if (this.#cutOff.size <= MAX_CUT_OFF) break;
      this.#cutOff.delete(oldest);
      this.#connection?.release(forgotten);
    }
  }

  #cancelAtServer(requestId: string | number, params: unknown): void {
    const version = field(params, '_meta', PROTOCOL_VERSION);
    const own = {
      requestId,
      reason: 'Request timed out',
      ...(version !== undefined && { _meta: { [PROTOCOL_VERSION]: version } }),
    };
    const message = { jsonrpc: '2.0', method: 'notifications/cancelled', params: own };
    this.ends.toServer(lineOf(message), message);
  }
}
