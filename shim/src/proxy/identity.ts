/** The name that the server is reported under: `--name`, else its own, else its address until it has given one. */
import { CONNECT } from '../../../protocol/conventions.js';
import { textField } from '../../../protocol/fields.js';
import { Call } from '../core/call.js';
import type { CallEnding } from '../core/ending.js';
import { type Message, modernVersionOf, ownRequest, serverInfoIn } from '../core/messages.js';
import type { InstrumentOptions } from '../core/options.js';
import { type ProxiedServer, proxiedServer } from '../core/proxy.js';
import { ownNameOf, type PeerInfo } from '../core/request.js';
import { parentOfIncoming } from '../core/trace-context.js';
import { version } from '../process-wide.js';
import { safely, warnOnce } from '../warn.js';
import { headersForOwn, without } from './headers.js';
import type { Target, Upstream } from './upstream.js';

const ASK_ID = 'tailwatch-discover';
const ASK_MS = 1_000;
const ASK_AGAIN_MS = 10_000;
const TURNED_AWAY = [307, 308, 401, 403];
const LEGACY_VERSION = '2025-11-25';

export class Identity {
  isNamed = false;
  #server?: ProxiedServer;
  #info: PeerInfo = {};
  #asking?: Promise<boolean>;
  #askedAt = -Infinity;

  constructor(
    private readonly options: InstrumentOptions,
    private readonly fallbackName: string,
  ) {
    if (options.name?.trim()) this.#name({});
  }

  get server(): ProxiedServer {
    if (this.#server) return this.#server;
    warnOnce(
      'unnamed',
      `the server is reported as ${this.fallbackName} until it gives its name. --name sets one`,
    );
    return (this.#server = proxiedServer({ name: this.fallbackName }, this.options));
  }

  /** Takes the result of a handshake, or of any modern request. The version follows the server's deploys. */
  learn(result: unknown): void {
    const info = serverInfoIn(result);
    if (!info) return;
    const [name, serverVersion] = [ownNameOf(info), textField(info, 'version')];
    if (this.isNamed) this.#info.version = serverVersion;
    else this.#name({ name: name ?? this.fallbackName, version: serverVersion });
  }

  /**
   * Asks the server for its name, with the credentials of a caller that has skipped the handshake or had it with an
   * earlier proxy. Resolves to whether the server turned that caller away.
   */
  async ask(upstream: Upstream, like: Target, request: Message): Promise<boolean> {
    if (this.#asking) await this.#asking;
    if (this.isNamed || performance.now() - this.#askedAt < ASK_AGAIN_MS) return false;
    return (this.#asking = this.#handshake(upstream, like, request)
      .catch(() => 0)
      .then((status) => {
        this.#asking = undefined;
        if (TURNED_AWAY.includes(status)) return true;
        this.#askedAt = performance.now();
        return false;
      }));
  }

  /** Reports a failure that belongs to no call, as one to connect. The request's `headers` may mark it as a probe's. */
  reportFailure(ending: CallEnding, headers?: unknown): void {
    const parent = parentOfIncoming(undefined, headers);
    const request = { method: CONNECT, side: 'proxy', transport: 'http', client: {}, parent } as const;
    safely(() => new Call(this.server.monitor, request).end(ending));
  }

  #name(info: PeerInfo): void {
    const earlier = this.#server?.monitor;
    this.isNamed = true;
    this.#server = proxiedServer((this.#info = info), this.options);
    if (earlier !== this.#server.monitor) earlier?.leave();
    this.#server.monitor.connected('http', false, info.version);
  }

  async #handshake(upstream: Upstream, like: Target, request: Message): Promise<number> {
    const target = {
      path: like.path,
      headers: without(like.headers, /^mcp-(?:session-id|protocol-version)$/i),
    };
    const clientInfo = { name: 'tailwatch-mcp', version };
    const params = { protocolVersion: LEGACY_VERSION, capabilities: {}, clientInfo };
    const question = modernVersionOf(request)
      ? ownRequest(ASK_ID, 'server/discover', request.params)
      : { jsonrpc: '2.0', id: ASK_ID, method: 'initialize', params };
    const { response, reply } = await upstream.send(question, target, AbortSignal.timeout(ASK_MS));
    this.learn(reply?.result);
    const session = response.header('mcp-session-id');
    if (session && reply) {
      const headers = headersForOwn(target.headers, { 'mcp-session-id': session });
      const ending = upstream.request('DELETE', { ...target, headers }, AbortSignal.timeout(ASK_MS));
      ending.on('error', () => {}).end();
    }
    return response.status;
  }
}
