import { CONNECT, META, TOOL_CALL } from '../../../protocol/conventions.js';
import { field, textField } from '../../../protocol/fields.js';
import { scrub } from '../../../protocol/scrub.js';
import { nameOfCommand, nameOfUrl } from '../address.js';
import { NEW_CIRCUIT } from '../breaker.js';
import type { RequestFacts } from '../call.js';
import { CallSpan } from '../call-span.js';
import { type BreakerPolicy, policyFor } from '../policy.js';
import { processWide } from '../process-wide.js';
import { monitorFor } from '../registry.js';
import { timeoutReply, unavailableReply } from '../replies.js';
import { clientInfoOf, targetOf } from '../sdk/internals.js';
import type { Transport } from '../sdk/shapes.js';
import { parentOfOutgoing } from '../sdk/trace-context.js';
import { upstreamOf } from '../upstream.js';
import { askAuthor, type Verdict } from '../verdict.js';
import { WaitTools } from '../wait-tools.js';
import { safely } from '../warn.js';
import { forgetGuard, guardFor, type ServerGuard } from './availability.js';
import { Deadline, limitOf, type RequestOptions } from './deadline.js';
import { outlastFetch } from './fetch-limits.js';
import { checkClientOptions, type ClientOptions } from './options.js';
import { callerEvidence, verdictOfResult, verdictOfThrow } from './outcome.js';
import { OutgoingCall, tap } from './wire.js';

/** A `Client` from either SDK line. */
export interface McpClientLike {
  connect(transport: never, options?: never): Promise<void>;
  callTool(...args: never[]): Promise<unknown>;
}

type Request = { method: string; params?: { name?: unknown; arguments?: unknown; _meta?: object } };

interface Client {
  connect: (transport: object, options?: RequestOptions) => Promise<void>;
  request: (request: Request, ...rest: unknown[]) => Promise<unknown>;
  close: () => Promise<void>;
  transport?: Transport;
  getServerVersion(): unknown;
}

type Identity = { name?: string; environment?: string };

const MAX_ADDRESSES = 1_000;
const MAX_NAME_LENGTH = 100;
const guarded = processWide('clients', () => new WeakMap<object, GuardedClient>());
/** So that a failure to reconnect counts against the server that used to answer there. */
const identities = processWide('addresses', () => new Map<string, Identity>());
/** The guard of an address whose server has not yet said what it goes by. */
const provisional = processWide('provisional guards', () => new Map<string, ServerGuard>());

function addressOf(transport: unknown): { key: string; name: string; kind: RequestFacts['transport'] } {
  const target = targetOf(transport);
  if (target instanceof URL) return { key: target.href, name: nameOfUrl(target), kind: 'http' };
  if (target) {
    const { command, args } = target;
    return { key: JSON.stringify([command, args]), name: nameOfCommand(command, args), kind: 'stdio' };
  }
  return { key: '', name: 'unnamed', kind: 'other' };
}

class GuardedClient {
  readonly #waitTools = new WaitTools();
  #address: ReturnType<typeof addressOf>;
  #guard?: ServerGuard;
  /** What the server's shim said it goes by. `undefined` until a reply could have said. */
  #identity?: Identity;
  #closedByCaller = false;

  constructor(
    private readonly client: Client,
    private options: ClientOptions,
  ) {
    this.#address = addressOf(client.transport);
    tap(client.transport);
    const [connect, request, close] = [
      client.connect.bind(client),
      client.request.bind(client),
      client.close.bind(client),
    ];
    client.connect = (transport, given) => this.#connect(transport, given, () => connect(transport, given));
    client.close = () => {
      this.#closedByCaller = true;
      return close();
    };
    client.request = async (message, ...rest) => {
      // 1.x takes a result schema before the options, and 2.x may.
      const at = ['~standard', '_def', '_zod'].some((key) => field(rest[0], key)) ? 1 : 0;
      const given = rest[at] as RequestOptions | undefined;
      if (message.method === TOOL_CALL && !given?.task)
        return this.#call(message, given, (own, ownOptions) =>
          this.#asking(own, (asked) => request(asked, ...rest.slice(0, at), ownOptions)),
        );
      const result = await (['initialize', 'tools/list'].includes(message.method)
        ? this.#asking(message, (asked) => request(asked, ...rest))
        : request(message, ...rest));
      if (message.method === 'tools/list') safely(() => this.#waitTools.learn(result));
      return result;
    };
  }

  configure(options: ClientOptions): void {
    this.options = options;
    this.#guard = undefined;
    if (this.client.getServerVersion()) this.#findGuard();
  }

  /** Until it knows, it asks under which name the server reports, so that both sides' spans and circuits meet. */
  async #asking(message: Request, send: (message: Request) => Promise<unknown>): Promise<unknown> {
    if (this.#identity) return send(message);
    const result = await send({
      ...message,
      params: { ...message.params, _meta: { ...message.params?._meta, [META.identity]: true } },
    });
    const meta = field(result, '_meta') as Record<string, unknown> | undefined;
    const said = meta?.[META.identity];
    if (said !== undefined) {
      delete meta?.[META.identity];
      if (Object.keys(meta ?? {}).length === 0) delete (result as { _meta?: object })._meta;
    }
    // A wrapper cannot answer before its server has.
    if (said === undefined && message.method === 'initialize') return result;
    this.#identity = { name: textField(said, 'name'), environment: textField(said, 'environment') };
    this.#guard = undefined;
    if (message.method !== 'initialize') safely(() => this.#findGuard());
    return result;
  }

  #findGuard(): ServerGuard {
    if (this.#guard) return this.#guard;
    const { key, name: fallback } = this.#address;
    const own = textField(this.client.getServerVersion(), 'name');
    const known = this.#identity
      ? { ...this.#identity, name: this.#identity.name ?? own }
      : (identities.get(key) ?? { name: own });
    if (this.#identity && key && (identities.has(key) || identities.size < MAX_ADDRESSES))
      identities.set(key, known);
    const caller = this.#clientInfo('name') ?? 'unnamed';
    const monitor = monitorFor({ ...known, name: known.name ?? own ?? fallback, caller }, this.options);
    // Without a breaker there is no live state to report.
    if (this.options.breaker) monitor.connected(this.#address.kind, false, undefined);
    this.#guard = guardFor(monitor);
    const earlier = provisional.get(key);
    const isKnown = !!this.#identity || own !== undefined;
    if (earlier && earlier !== this.#guard && isKnown) forgetGuard(earlier);
    if (this.#identity) provisional.delete(key);
    else if (provisional.has(key) || provisional.size < MAX_ADDRESSES) provisional.set(key, this.#guard);
    this.#guard.confirmed ||= !!this.#identity;
    return this.#guard;
  }

  #clientInfo(key: 'name' | 'version'): string | undefined {
    return scrub(textField(clientInfoOf(this.client), key) ?? '', MAX_NAME_LENGTH) || undefined;
  }

  #span({ method, params }: Request, wait: boolean, limitMs: number | undefined, agoMs = 0): CallSpan {
    const facts: RequestFacts = {
      method,
      side: 'client',
      tool: textField(params, 'name'),
      wait,
      args: params?.arguments,
      client: { name: this.#clientInfo('name'), version: this.#clientInfo('version') },
      serverVersion: textField(this.client.getServerVersion(), 'version'),
      transport: this.#address.kind,
      parent: parentOfOutgoing(params),
    };
    return new CallSpan(this.#findGuard().monitor.spans, facts, { timeoutMs: limitMs }, agoMs);
  }

  async #connect(
    transport: object,
    given: RequestOptions | undefined,
    connect: () => Promise<void>,
  ): Promise<void> {
    // The SDK refuses a second transport, which is no fault of the server's.
    if (this.client.transport) return connect();
    this.#address = addressOf(transport);
    this.#guard = this.#identity = undefined;
    this.#closedByCaller = false;
    const began = performance.now();
    try {
      await connect();
      tap(this.client.transport);
      safely(() => this.#findGuard());
    } catch (error) {
      safely(() => {
        const seen = verdictOfThrow(error, given?.signal, false);
        const verdict: Verdict = ['lost', 'caller_error'].includes(seen.outcome)
          ? { outcome: 'error', error, upstream: upstreamOf(error) }
          : seen;
        const ms = performance.now() - began;
        this.#span({ method: CONNECT }, false, undefined, ms).end(verdict, ms);
        const { breaker } = policyFor(this.options, '', false);
        const ticket = breaker && this.#findGuard().admit(breaker);
        if (breaker && ticket && 'epoch' in ticket) this.#tellBreaker(breaker, ticket.epoch, '', verdict, ms);
      });
      throw error;
    }
  }

  async #call(
    message: Request,
    given: RequestOptions | undefined,
    send: (message: Request, options: RequestOptions | undefined) => Promise<unknown>,
  ): Promise<unknown> {
    const tool = textField(message.params, 'name') ?? '';
    const wait = this.#waitTools.has(tool);
    const { timeoutMs, breaker } = policyFor(this.options, tool, wait);
    const span = safely(() => this.#span(message, wait, limitOf(timeoutMs, given)));
    // Whoever closed the client knows that it is not connected, and the server is not to blame.
    if (!span || (this.#closedByCaller && !this.client.transport && this.client.getServerVersion()))
      return send(message, given);

    const guard = this.#findGuard();
    const ticket = breaker && guard.admit(breaker);
    if (ticket && !('epoch' in ticket)) {
      safely(() => span.end({ outcome: 'rejected' }, 0));
      return unavailableReply(`Server "${guard.monitor.spans.serverName}"`, ticket.retryInMs, ticket.probing);
    }
    const began = performance.now();
    const finish = (verdict: Verdict): void =>
      safely(() => {
        const ms = performance.now() - began;
        span.end(verdict, ms);
        if (breaker && ticket)
          this.#tellBreaker(
            breaker,
            guard === this.#findGuard() ? ticket.epoch : NEW_CIRCUIT.epoch,
            tool,
            verdict,
            ms,
          );
      });

    const { transport } = this.client;
    tap(transport);
    if (transport && timeoutMs) safely(() => outlastFetch(transport, timeoutMs));
    const deadline = timeoutMs ? new Deadline(timeoutMs, given) : undefined;
    const options = deadline?.options ?? given;
    const call = new OutgoingCall(guard.monitor.queue.exports ? span : undefined, deadline);
    try {
      const result = await send({ ...message, params: call.tag(message.params) }, options);
      finish(verdictOfResult(result));
      return result;
    } catch (error) {
      finish(verdictOfThrow(error, options?.signal, this.#closedByCaller));
      if (timeoutMs && deadline?.passed) return timeoutReply(tool, timeoutMs, 'client_timeout');
      throw error;
    } finally {
      call.end();
    }
  }

  #tellBreaker(
    breaker: BreakerPolicy,
    epoch: number,
    tool: string,
    verdict: Verdict,
    durationMs: number,
  ): void {
    this.#findGuard().record(
      breaker,
      epoch,
      callerEvidence(verdict, askAuthor(breaker.isFailure, tool, verdict, durationMs)),
    );
  }
}

/**
 * Reports a client's tool calls to Tailwatch, and carries their traces to the server. With options it also gives
 * them deadlines and a breaker. Call it before `connect`, so that failures to connect are recorded too.
 */
export function instrumentClient<Given extends McpClientLike>(
  given: Given,
  options: ClientOptions = {},
): Given {
  if (
    ['request', 'connect', 'getServerVersion'].some((method) => typeof field(given, method) !== 'function')
  ) {
    throw new TypeError(
      'tailwatch-mcp: instrumentClient() needs a Client from @modelcontextprotocol/sdk or @modelcontextprotocol/client',
    );
  }
  checkClientOptions(options);
  const client = guarded.get(given) ?? new GuardedClient(given as unknown as Client, options);
  guarded.set(given, client);
  safely(() => client.configure(options));
  return given;
}
