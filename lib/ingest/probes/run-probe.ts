/** One probe: a handshake, the list of tools and perhaps a call, with the official SDK's client. */
import {
  Client,
  type FetchLike,
  isJSONRPCRequest,
  SSEClientTransport,
  StreamableHTTPClientTransport,
} from '@modelcontextprotocol/client';
import { version } from '../../../package.json';
import { META } from '../../../protocol/conventions';
import { parseJson } from '../../../protocol/fields';
import { PROBE_CLIENT, probeTraceId } from '../../../protocol/probe-mark';
import type { ProbeSetting } from '../../alerts/servers/probe-setting';
import { formatDuration } from '../../model/format';
import { newId } from '../../model/ids';
import { SECOND } from '../../model/time';
import type { ProbeFailure } from '../../store/db/probe-schema';
import { Connection } from './connection';
import { answerError, badAnswer, ProbeError, statusError } from './failure';
import { MarkedTransport } from './marked-transport';

/** The ways to shake hands, in the order in which they are tried. `discover` itself goes on to `initialize` if it must. */
const HANDSHAKES = ['discover', 'initialize', 'sse'] as const;
export type Handshake = (typeof HANDSHAKES)[number];

export interface ProbeOutcome {
  ms: number;
  failure?: ProbeFailure;
  /** How many tools the server listed. */
  tools?: number;
  /** The way that worked, which the next probe should try first. */
  handshake?: Handshake;
}

const GOODBYE_MS = 2 * SECOND;
const MAX_SESSIONS = 4;
// A server that speaks only the older HTTP+SSE transport answers a POST with one of these.
const WRONG_TRANSPORT = [400, 404, 405];
const MAY_BE_WRONG_WAY: ProbeFailure['kind'][] = ['http', 'bad_answer', 'timeout'];

const isWrongTransport = ({ status = 0 }: ProbeError): boolean => WRONG_TRANSPORT.includes(status);

/** One try at a probe, with one way to shake hands. */
class Attempt {
  /** What it is waiting for, in words. */
  step = 'the handshake';
  handshake?: Handshake;
  tools?: number;
  readonly #url: URL;
  readonly #client: Client;
  readonly #trace: { id: string; traceparent: string };
  readonly #headers: Record<string, string>;
  readonly #connection: Connection;
  #fail!: (error: ProbeError) => void;
  readonly #failed = new Promise<ProbeError>((resolve) => (this.#fail = resolve));

  constructor(
    private readonly probe: ProbeSetting,
    private readonly way: Handshake,
  ) {
    const id = probeTraceId(Date.now(), newId());
    // The flags ask a server's own tracer not to sample.
    this.#trace = { id, traceparent: `00-${id}-${newId().slice(16)}-00` };
    this.#url = new URL(probe.url);
    this.#headers = {
      'user-agent': `${PROBE_CLIENT}/${version}`,
      ...probe.headers,
      traceparent: this.#trace.traceparent,
    };
    this.#connection = new Connection(this.#url, this.#headers, this.#fail);
    this.#client = new Client(
      { name: PROBE_CLIENT, version },
      { versionNegotiation: { mode: way === 'discover' ? 'auto' : 'legacy' }, logger: {} },
    );
  }

  /** Resolves to the failure, if there is one. */
  run(): Promise<ProbeError | undefined> {
    const talked = this.#talk().then(
      () => undefined,
      (error: unknown) => {
        const { status = 200 } = this.#connection;
        return status >= 300 ? statusError(status, this.step) : answerError(error, this.step);
      },
    );
    return Promise.race([this.#failed, talked]);
  }

  timeOut(): void {
    const limit = formatDuration(this.probe.timeoutMs);
    this.#fail(new ProbeError('timeout', `timeout: no answer to ${this.step} within ${limit}`));
  }

  /** Closes its sockets and ends its sessions. A server that will not end one has still passed. */
  async close(): Promise<void> {
    const protocolVersion = this.#client.getNegotiatedProtocolVersion();
    this.#connection.close();
    await this.#client.close();
    const goodbye = new Connection(this.#url, this.#headers);
    const timer = setTimeout(() => goodbye.close(), GOODBYE_MS);
    const end = (sessionId: string): Promise<void> =>
      new StreamableHTTPClientTransport(this.#url, {
        fetch: goodbye.fetch,
        sessionId,
        protocolVersion,
      }).terminateSession();
    await Promise.allSettled([...this.#connection.sessions].slice(0, MAX_SESSIONS).map(end));
    clearTimeout(timer);
    goodbye.close();
  }

  #unanswered(): void {
    this.#fail(answerError(undefined, this.step));
  }

  readonly #fetchStreamable: FetchLike = async (url, init = {}) => {
    // A probe has no use for the stream on which a server may speak first, so it does not open one.
    if (init.method === 'GET' && !new Headers(init.headers).has('last-event-id'))
      return new Response(null, { status: 405 });
    const response = await this.#connection.fetch(url, init);
    // "Accepted" is no reply to a request, though the SDK would go on waiting for one.
    if (response.status === 202 && isJSONRPCRequest(parseJson(init.body as string))) this.#unanswered();
    return response;
  };

  async #talk(): Promise<void> {
    const { tool, timeoutMs } = this.probe;
    const [client, { fetch }] = [this.#client, this.#connection];
    // The probe's own limit passes first.
    const options = { timeout: 2 * timeoutMs };
    const inner =
      this.way === 'sse'
        ? new SSEClientTransport(this.#url, { fetch })
        : new StreamableHTTPClientTransport(this.#url, { fetch: this.#fetchStreamable });
    const transport = new MarkedTransport(inner, this.#trace, () => this.#unanswered());
    try {
      await Promise.race([
        client.connect(transport, options),
        this.#failed.then((error) => Promise.reject(error)),
      ]);
    } catch (error) {
      // Until the handshake is over, the client does not own the transport.
      await transport.close();
      throw error;
    }
    const isLegacy = this.way === 'discover' && client.getProtocolEra() !== 'modern';
    this.handshake = isLegacy ? 'initialize' : this.way;

    this.step = 'tools/list';
    const { tools } = await client.listTools(undefined, options);
    this.tools = tools.length;
    if (tool === undefined) return;
    if (!tools.some(({ name }) => name === tool)) throw badAnswer(`the server lists no tool named ${tool}`);

    this.step = `the call to ${tool}`;
    const args = JSON.parse(this.probe.arguments ?? '{}') as Record<string, unknown>;
    const { isError, _meta: meta } = await client.callTool({ name: tool, arguments: args }, options);
    if (isError && meta?.[META.override] === true)
      throw new ProbeError('overridden', `the circuit of the tool ${tool} is open by hand`);
    if (isError) throw new ProbeError('tool_error', `the tool ${tool} answered with an error`);
  }
}

/** Never throws, and leaves nothing open. `known` is the way to shake hands that worked last time. */
export async function runProbe(
  probe: ProbeSetting,
  known?: Handshake,
  stopping?: AbortSignal,
): Promise<ProbeOutcome> {
  const attempts: Attempt[] = [];
  const errors: ProbeError[] = [];
  const began = performance.now();
  let isOver = false;
  const timeOut = (): void => {
    isOver = true;
    attempts.at(-1)?.timeOut();
  };
  const timers = [setTimeout(timeOut, probe.timeoutMs)];
  // Some older servers never answer a method that they do not know, so `initialize` must get its turn.
  if (!known)
    timers.push(setTimeout(() => attempts[0]?.handshake ?? attempts[0]?.timeOut(), probe.timeoutMs / 2));
  stopping?.addEventListener('abort', timeOut);
  const outcome = (error: ProbeError | undefined): ProbeOutcome => ({
    ms: performance.now() - began,
    failure: error && { kind: error.kind, reason: error.message },
    tools: attempts.at(-1)?.tools,
    // A server that has changed its transport can leave the old handshake hanging.
    handshake: attempts.at(-1)?.handshake ?? (isOver ? undefined : known),
  });
  try {
    for (const way of new Set([known ?? 'discover', ...HANDSHAKES])) {
      if (way === 'sse' && way !== known && !errors.some(isWrongTransport)) break;
      const attempt = new Attempt(probe, way);
      attempts.push(attempt);
      const error = await attempt.run();
      if (!error || isOver || attempt.handshake || !MAY_BE_WRONG_WAY.includes(error.kind))
        return outcome(error);
      errors.push(error);
    }
    // The way that usually works gives the truest reason. Without one, any answer says more than "not here".
    return outcome((!known && errors.find((error) => !isWrongTransport(error))) || errors[0]);
  } finally {
    timers.forEach(clearTimeout);
    stopping?.removeEventListener('abort', timeOut);
    await Promise.allSettled(attempts.map((attempt) => attempt.close()));
  }
}
