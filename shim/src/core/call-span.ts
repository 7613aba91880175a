import {
  type Attributes,
  type Context,
  type HrTime,
  ROOT_CONTEXT,
  type Span,
  type SpanContext,
  SpanKind,
  SpanStatusCode,
  trace,
} from '@opentelemetry/api';
import { addHrTimes, millisToHrTime } from '@opentelemetry/core';
import { ATTR, type Outcome, ROLE, TOOL_CALL } from '../../../protocol/conventions.js';
import { scrub, shorten, withoutArguments } from '../../../protocol/scrub.js';
import type { CallEnding } from './ending.js';
import type { Policy } from './policy.js';
import type { Progress } from './progress-channel.js';
import type { RequestFacts, TransportKind } from './request.js';
import type { SpanSource } from './span-source.js';
import { labelled, messageOf, upstreamLabel } from './upstream.js';

// Callers choose these strings. One past ingest's limit on names, so that it can tell when to fold one.
const MAX_NAME_LENGTH = 201;
export const shortName = (text: string | undefined): string | undefined =>
  text && shorten(text, MAX_NAME_LENGTH);

const NETWORK: Record<TransportKind, Attributes> = {
  stdio: { [ATTR.networkTransport]: 'pipe' },
  http: { [ATTR.networkTransport]: 'tcp', [ATTR.networkProtocol]: 'http' },
  sse: { [ATTR.networkTransport]: 'tcp', [ATTR.networkProtocol]: 'http' },
  other: {},
};

const ERROR_TYPES: Record<Outcome, string | undefined> = {
  ok: undefined,
  error: 'tool_error',
  caller_error: 'tool_error',
  timeout: 'timeout',
  client_timeout: 'cancelled',
  cancelled: 'cancelled',
  disconnected: 'connection_closed',
  rejected: 'circuit_open',
  lost: 'process_exit',
};

/** A request's span in the MCP conventions, and the follow-up if its handler outlives it. */
export class CallSpan {
  #started?: Span;
  #parent: Context;
  #annotations?: Attributes;
  readonly #start: HrTime;

  constructor(
    private readonly source: SpanSource,
    private readonly request: RequestFacts,
    private readonly policy: Policy,
    beganMsAgo: number,
  ) {
    this.#start = millisToHrTime(Date.now() - beganMsAgo);
    this.#parent = request.parent;
  }

  /** It starts when it is first needed, so that it can still find a parent. */
  get #span(): Span {
    const kind = this.request.side === 'client' ? SpanKind.CLIENT : SpanKind.SERVER;
    return (this.#started ??= this.source.tracer.startSpan(
      this.request.method,
      { kind, startTime: this.#start },
      this.#parent,
    ));
  }

  /** Joins a trace that the application began after the request did, unless the request has one. */
  adopt(parent: SpanContext | undefined): void {
    if (parent && !this.#started && !trace.getSpanContext(this.#parent))
      this.#parent = trace.setSpanContext(ROOT_CONTEXT, parent);
  }

  get context(): SpanContext {
    return this.#span.spanContext();
  }

  get ids(): Attributes {
    const { traceId, spanId } = this.context;
    const parentId = trace.getSpanContext(this.#parent)?.spanId;
    return { [ATTR.traceId]: traceId, [ATTR.spanId]: spanId, [ATTR.parentId]: parentId };
  }

  /** It has the caller's sampling flag, so that a server's own tracer samples as it did before. */
  get traceparent(): string {
    const { traceId, spanId } = this.context;
    const flags = trace.getSpanContext(this.#parent)?.traceFlags ?? 1;
    return `00-${traceId}-${spanId}-${flags.toString(16).padStart(2, '0')}`;
  }

  /** Adds attributes, in place of any that were added before. Once the span has ended, it does nothing. */
  annotate(attributes: Attributes | undefined): void {
    this.#annotations = attributes;
  }

  /** What a heartbeat says of a running call too, since that may be all that is left of it. */
  get identity(): Attributes {
    const { request } = this;
    return {
      [ATTR.clientName]: request.client.name,
      [ATTR.limitMs]: this.policy.declaredMs ?? this.policy.timeoutMs,
      [ATTR.wait]: request.wait || undefined,
      [ATTR.proxy]: request.side === 'proxy' || undefined,
    };
  }

  /** Text from the handler, made fit to leave the process. */
  redact(text: string): string {
    return scrub(withoutArguments(text, this.request.args));
  }

  progressAttributes(latest: Progress | undefined): Attributes {
    return {
      [ATTR.progress]: latest?.progress,
      [ATTR.progressTotal]: latest?.total,
      // A wait passes on a job's message, which may quote arguments that this call never saw.
      [ATTR.progressMessage]: latest?.message && !this.request.wait ? this.redact(latest.message) : undefined,
    };
  }

  end(
    ending: CallEnding,
    durationMs: number,
    progress: { count: number; firstMs?: number; latest?: Progress },
  ): void {
    const { request } = this;
    const { outcome, rpcCode } = ending;
    const invented = outcome === 'caller_error' && request.registered === false;
    const tool = invented ? undefined : shortName(request.tool);
    const method = rpcCode === -32601 && request.method !== TOOL_CALL ? '_OTHER' : shortName(request.method);
    const isOwnTimeout = request.side === 'client' && outcome === 'client_timeout';
    const errorType = rpcCode?.toString() ?? ERROR_TYPES[isOwnTimeout ? 'timeout' : outcome];

    this.#span.updateName(tool ? `${method} ${tool}` : `${method}`);
    this.#span.setAttributes({
      [ATTR.method]: method,
      [ATTR.tool]: tool,
      [ATTR.operation]: method === TOOL_CALL ? 'execute_tool' : undefined,
      [ATTR.requestId]: shortName(request.id?.toString()),
      [ATTR.protocolVersion]: shortName(request.protocolVersion),
      [ATTR.errorType]: errorType,
      [ATTR.rpcCode]: rpcCode?.toString(),
      ...NETWORK[request.transport],
      ...this.identity,
      ...this.#annotations,
      [ATTR.role]: ending.inputRequired ? ROLE.inputRequired : undefined,
      [ATTR.outcome]: outcome,
      [ATTR.unexplained]: ending.unexplained,
      [ATTR.serverName]: this.source.serverName,
      [ATTR.serverVersion]: request.serverVersion,
      [ATTR.clientVersion]: request.client.version,
      [ATTR.transport]: request.transport,
      [ATTR.budgetMs]: this.policy.budgetMs,
      [ATTR.auto]: this.policy.auto || undefined,
      [ATTR.registered]: request.registered,
      [ATTR.upstreamStatus]: ending.upstream?.status,
      [ATTR.progressCount]: progress.count || undefined,
      [ATTR.firstProgressMs]: progress.firstMs,
      ...this.progressAttributes(progress.latest),
    });
    if (errorType) this.#span.setStatus({ code: SpanStatusCode.ERROR, message: this.#describe(ending) });
    this.#span.end(this.#after(durationMs));
  }

  followUp(outcome: Outcome, durationMs: number): void {
    const attributes = { [ATTR.role]: ROLE.followUp, [ATTR.outcome]: outcome };
    const parent = trace.setSpanContext(ROOT_CONTEXT, this.context);
    this.source.tracer
      .startSpan('tailwatch.follow_up', { startTime: this.#start, attributes }, parent)
      .end(this.#after(durationMs));
  }

  #after(ms: number): HrTime {
    return addHrTimes(this.#start, millisToHrTime(ms));
  }

  #describe({ outcome, upstream, error }: CallEnding): string | undefined {
    if (outcome !== 'error' || !upstream) return undefined;
    // A transport's error can quote the URL, or the body of the answer.
    const message = this.request.side === 'client' && upstreamLabel(upstream) ? '' : messageOf(error);
    return this.redact(labelled(upstream, message)) || undefined;
  }
}
