/** The wrapper's adapter. It reads lines as messages for a `ProxyConnection`, which it opens once the server has a name. */
import { CONNECT } from '../../../protocol/conventions.js';
import { field, parseJson, textField } from '../../../protocol/fields.js';
import { Call } from '../core/call.js';
import { type CallEnding, endingOfHandshake } from '../core/ending.js';
import {
  HANDSHAKES,
  isMessage,
  isRequest,
  type Message,
  modernVersionOf,
  ownRequest,
  serverInfoIn,
} from '../core/messages.js';
import type { InstrumentOptions } from '../core/options.js';
import { proxiedServer, ProxyConnection } from '../core/proxy.js';
import { monitorFor } from '../core/registry.js';
import { ownNameOf, type PeerInfo } from '../core/request.js';
import { parentOfIncoming } from '../core/trace-context.js';
import { safely } from '../warn.js';
import { withMeta } from './edit-meta.js';
import { lineOf, MAX_LINE_BYTES } from './lines.js';

// The wrapper lives only as long as its host, so even with --url the dashboard must treat it as a stdio server.
const TRANSPORT = 'stdio';
export const MIN_HANG_MS = 1_000;
const DISCOVERY_ID = 'tailwatch-discover';
const MAX_DISCOVERY_MS = 10_000;

function read(line: Buffer): Message | undefined {
  const message = line.length <= MAX_LINE_BYTES ? parseJson(line.toString()) : undefined;
  return isMessage(message) ? message : undefined;
}

const toHost = (line: Buffer): void => void process.stdout.write(line);

export class Relay {
  /** The bytes that each message came as, so that it can pass unchanged. */
  readonly #lines = new WeakMap<Message, Buffer>();
  connection?: ProxyConnection;
  #handshake?: { id: unknown; method: string; params?: unknown; startedAt: number };
  /** Whether the server has written any message. */
  hasSpoken = false;
  #firstAskedAt?: number;
  #clientInfo: unknown;
  #hasFailed = false;
  /** The host's lines, while the wrapper asks the server for its name. */
  #held?: Buffer[];

  constructor(
    private readonly options: InstrumentOptions,
    /** The name of a server that gives none. */
    private readonly fallbackName: string,
    private readonly toServer: (line: Buffer, message?: Message) => void,
    /** The server is this process's child. */
    private readonly isChild = false,
  ) {}

  /** The time since the host's first request. */
  get waitedMs(): number {
    return performance.now() - (this.#firstAskedAt ?? Infinity);
  }

  fromHost(line: Buffer): void {
    if (this.#held) return void this.#held.push(line);
    const message = read(line);
    if (isRequest(message)) this.#firstAskedAt ??= performance.now();
    if (!this.connection && isRequest(message)) {
      const { id, method, params } = message;
      if (HANDSHAKES.includes(method)) {
        this.#handshake = { id, method, params, startedAt: performance.now() };
        this.#clientInfo = field(params, 'clientInfo');
      } else if (!this.#handshake && modernVersionOf(message)) return this.#discover(line, params);
      else if (method !== 'ping') this.#connect();
    }
    const { connection } = this;
    if (!connection) return this.toServer(line, message);
    if (message) this.#lines.set(message, line);
    connection.backlog.pass(message, () => (message ? connection.fromCaller(message) : this.toServer(line)));
  }

  /** `relatedRequestId` names the host's request on whose HTTP stream the line came. */
  fromServer(line: Buffer, relatedRequestId?: Message['id']): void {
    const message = read(line);
    if (message) this.hasSpoken = true;
    if (message?.id === DISCOVERY_ID) return this.#discovered(message.result);
    if (message && !this.connection) this.#noteHandshakeReply(message);
    if (!message || !this.connection) return toHost(line);
    this.#lines.set(message, line);
    this.connection.fromServer(message, { relatedRequestId });
  }

  /** The host has closed its input. Replies still pass, but their calls count as disconnected. */
  hostLeft(): void {
    this.#discovered();
    this.abandonHandshake();
    this.connection?.callerLeft();
  }

  /** Reports a server that hangs at its start, which would otherwise never appear on the dashboard. */
  abandonHandshake(): void {
    if (this.#handshake && performance.now() - this.#handshake.startedAt > MIN_HANG_MS)
      this.serverFailed(new Error('The server had not answered when its host left'));
  }

  /** The server ended, or could not be started. Before it has answered, that is a failure to connect. */
  serverFailed(error: unknown): void {
    if (this.connection || this.#hasFailed) return;
    this.#hasFailed = true;
    this.#reportHandshake(CONNECT, endingOfHandshake(error));
  }

  /** A modern host needs no handshake, so the wrapper asks for the server's name itself. */
  #discover(first: Buffer, params: unknown): void {
    const message = ownRequest(DISCOVERY_ID, 'server/discover', params);
    this.#held = [first];
    setTimeout(() => this.#discovered(), MAX_DISCOVERY_MS).unref();
    this.toServer(lineOf(message), message);
  }

  #discovered(result?: unknown): void {
    const held = this.#held;
    if (!held) return;
    this.#held = undefined;
    this.#handshake = { id: DISCOVERY_ID, method: CONNECT, startedAt: performance.now() };
    this.#connect(result);
    for (const line of held) this.fromHost(line);
  }

  #noteHandshakeReply({ id, method, result, error }: Message): void {
    if (method !== undefined || !this.#handshake || this.#handshake.id !== id) return;
    if (error === undefined) {
      this.#reportHandshake(this.#handshake.method, { outcome: 'ok' }, result);
      this.#connect(result);
      // An older server refuses `server/discover`, which is no failure.
    } else if (this.#handshake.method === 'initialize') this.serverFailed(error);
  }

  #serverInfoIn(result: unknown): PeerInfo {
    const info = serverInfoIn(result);
    return { name: ownNameOf(info) ?? this.fallbackName, version: textField(info, 'version') };
  }

  #reportHandshake(method: string, ending: CallEnding, result?: unknown): void {
    const info = this.#serverInfoIn(result);
    const facts = { method, startedAt: this.#handshake?.startedAt, serverVersion: info.version, client: {} };
    const parent = parentOfIncoming(this.#handshake?.params, undefined);
    const request = { ...facts, side: 'proxy', transport: TRANSPORT, parent } as const;
    safely(() => new Call(monitorFor(info, this.options), request).end(ending));
  }

  #connect(handshakeResult?: unknown): void {
    const bytesOf = (message: Message): Buffer => this.#lines.get(message) ?? lineOf(message);
    this.connection ??= safely(
      () =>
        new ProxyConnection(proxiedServer(this.#serverInfoIn(handshakeResult), this.options, this.isChild), {
          transport: TRANSPORT,
          clientInfo: () => this.#clientInfo,
          send: (message) => Promise.resolve(toHost(bytesOf(message))),
          toServer: (message, meta) =>
            this.toServer(meta ? withMeta(bytesOf(message), meta) : bytesOf(message), message),
        }),
    );
  }
}
