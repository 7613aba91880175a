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
import { ATTR, isTaskMethod, type Outcome, ROLE, TOOL_CALL } from '../../../protocol/conventions.js';
import { field } from '../../../protocol/fields.js';
import { BROKEN_RESULT, toolExists } from '../../../protocol/outcome.js';
import { RPC } from '../../../protocol/rpc-codes.js';
import { scrub, shorten, withoutArguments } from '../../../protocol/scrub.js';
import { isObject } from '../checks.js';
import type { CallClock } from './call-clock.js';
import type { CallEnding } from './ending.js';
import type { Policy } from './policy.js';
import type { ProgressChannel } from './progress-channel.js';
import type { RequestFacts, TransportKind } from './request.js';
import type { SpanSource } from './span-source.js';
import { withoutTaskId } from './task-protocol.js';
import { labelled, messageOf, upstreamLabel } from './upstream.js';

// Callers choose these names. The length is one over ingest's limit, so that ingest can tell which were too long.
const MAX_NAME_LENGTH = 201;
export const shortName = (text: string | undefined): string | undefined =>
  text && shorten(text, MAX_NAME_LENGTH);

const MAX_ANSWERS = 100;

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

interface SpannedCall {
  request: RequestFacts;
  policy: Policy;
  progress: ProgressChannel;
  startedAt: number;
  clock: CallClock;
  ending?: CallEnding;
}

/** A request's span, in OpenTelemetry's conventions for MCP. */
export class CallSpan {
  /** Set for a call that starts, checks or cancels a job. */
  jobAttributes?: Attributes;
  /** A span that the application's own tracer makes of the same request. */
  duplicate?: SpanContext;
  /** What a person has typed into the call's forms. */
  #answers?: unknown[];
  #started?: Span;
  #parent: Context;
  readonly #start: HrTime;

  constructor(
    private readonly source: SpanSource,
    private readonly call: SpannedCall,
    beganMsAgo: number,
  ) {
    this.#start = millisToHrTime(Date.now() - beganMsAgo);
    this.#parent = call.request.parent;
  }

  /** The span starts when it is first needed, so that `adopt` can still give it a parent. */
  get #span(): Span {
    if (this.#started) return this.#started;
    const { side, method } = this.call.request;
    const options = { kind: side === 'client' ? SpanKind.CLIENT : SpanKind.SERVER, startTime: this.#start };
    return (this.#started = this.source.tracer.startSpan(method, options, this.#parent));
  }

  /** Joins a trace that the application began after the request did, unless the request has one. */
  adopt(parent: SpanContext | undefined): void {
    if (parent && !this.#started && !trace.getSpanContext(this.#parent))
      this.#parent = trace.setSpanContext(ROOT_CONTEXT, parent);
  }

  /** Takes the caller's answers to the server's questions, so that no text in the span quotes a filled-in form. */
  hideAnswers(answers: unknown): void {
    if (!isObject(answers)) return;
    const forms = Object.values(answers).filter((answer) => field(answer, 'action'));
    this.#answers = [...forms.map((form) => field(form, 'content')), ...(this.#answers ?? [])].slice(
      0,
      MAX_ANSWERS,
    );
  }

  get context(): SpanContext {
    return this.#span.spanContext();
  }

  /** It carries the caller's sampling flag, so that a server's own tracer samples as it would without the shim. */
  get traceparent(): string {
    const { traceId, spanId } = this.context;
    const flags = trace.getSpanContext(this.#parent)?.traceFlags ?? 1;
    return `00-${traceId}-${spanId}-${flags.toString(16).padStart(2, '0')}`;
  }

  /** What a heartbeat says of the call. Times are ages, so that they hold on a dashboard whose clock differs. */
  whileRunning(now: number): Attributes {
    const { request, progress, startedAt, clock, ending } = this.call;
    return {
      [ATTR.traceId]: this.context.traceId,
      [ATTR.spanId]: this.context.spanId,
      [ATTR.parentId]: trace.getSpanContext(this.#parent)?.spanId,
      ...this.#summary(),
      [ATTR.tool]: shortName(request.tool),
      [ATTR.elapsedMs]: now - startedAt,
      ...this.#pauses(now),
      [ATTR.waitingForCaller]: clock.isWaiting || undefined,
      [ATTR.outcome]: ending?.outcome,
      [ATTR.progressAgeMs]: progress.latest && clock.ownMs(now, progress.latest.at),
    };
  }

  end(ending: CallEnding, durationMs: number): void {
    const { request, policy, progress, startedAt, clock } = this.call;
    const { outcome, rpcCode } = ending;
    const registered = request.registered ?? (request.listing?.listed || toolExists(ending));
    const invented = outcome === 'caller_error' && registered === false;
    const tool = invented ? undefined : shortName(request.tool);
    const method =
      rpcCode === RPC.methodNotFound && request.method !== TOOL_CALL ? '_OTHER' : shortName(request.method);
    const isOwnTimeout = request.side === 'client' && outcome === 'client_timeout';
    const errorType =
      ending.cause === 'broken_result'
        ? BROKEN_RESULT.type
        : ((rpcCode ?? ending.httpStatus)?.toString() ?? ERROR_TYPES[isOwnTimeout ? 'timeout' : outcome]);

    this.#span.updateName(tool ? `${method} ${tool}` : `${method}`);
    this.#span.setAttributes({
      [ATTR.method]: method,
      [ATTR.tool]: tool,
      [ATTR.operation]: method === TOOL_CALL ? 'execute_tool' : undefined,
      [ATTR.requestId]:
        request.taskId && typeof request.id === 'string' ? undefined : shortName(request.id?.toString()),
      [ATTR.protocolVersion]: shortName(request.protocolVersion),
      [ATTR.errorType]: errorType,
      [ATTR.rpcCode]: rpcCode?.toString(),
      ...NETWORK[request.transport],
      ...this.#summary(),
      ...this.#pauses(startedAt + durationMs),
      ...this.jobAttributes,
      [ATTR.role]: ending.inputRequired ? ROLE.inputRequired : undefined,
      [ATTR.duplicateSpan]: this.duplicate && `${this.duplicate.traceId}-${this.duplicate.spanId}`,
      [ATTR.outcome]: outcome,
      [ATTR.unexplained]: ending.unexplained,
      [ATTR.serverName]: this.source.serverName,
      [ATTR.serverVersion]: request.serverVersion,
      [ATTR.clientVersion]: request.client.version,
      [ATTR.transport]: request.transport,
      [ATTR.autoMinMs]: policy.autoBounds?.min,
      [ATTR.autoMaxMs]: policy.autoBounds?.max,
      [ATTR.trial]: policy.isTrial,
      [ATTR.budgetMs]: policy.budgetMs,
      [ATTR.auto]: policy.auto || undefined,
      [ATTR.overridden]: policy.isOverridden,
      [ATTR.registered]: registered,
      [ATTR.upstreamStatus]: ending.upstream?.status ?? ending.httpStatus,
      [ATTR.progressCount]: progress.count || undefined,
      [ATTR.firstProgressMs]: progress.firstAt === undefined ? undefined : clock.ownMs(progress.firstAt),
    });
    if (errorType) this.#span.setStatus({ code: SpanStatusCode.ERROR, message: this.#describe(ending) });
    this.#span.end(this.#after(durationMs));
  }

  followUp(outcome: Outcome, durationMs: number): void {
    const attributes = {
      [ATTR.role]: ROLE.followUp,
      [ATTR.outcome]: outcome,
      ...this.#pauses(this.call.startedAt + durationMs),
    };
    const parent = trace.setSpanContext(ROOT_CONTEXT, this.context);
    this.source.tracer
      .startSpan('tailwatch.follow_up', { startTime: this.#start, attributes }, parent)
      .end(this.#after(durationMs));
  }

  /** Heartbeats carry these too, since one may be all that is left of a call whose process died. */
  #summary(): Attributes {
    const { request, policy } = this.call;
    const { latest } = this.call.progress;
    return {
      [ATTR.clientName]: request.client.name,
      [ATTR.limitMs]: policy.declaredMs ?? policy.timeoutMs,
      [ATTR.wait]: request.wait || undefined,
      [ATTR.proxy]: request.side === 'proxy' || undefined,
      [ATTR.progress]: latest?.progress,
      [ATTR.progressTotal]: latest?.total,
      // A wait passes on a job's message, which may quote arguments that this call never saw.
      [ATTR.progressMessage]: latest?.message && !request.wait ? this.#redact(latest.message) : undefined,
    };
  }

  /** The time up to a moment that was not the server's own. Most calls have none. */
  #pauses(until: number): Attributes | undefined {
    const { clock } = this.call;
    const [waitedMs, frozenMs] = [clock.waitedMs(until), clock.frozenMs(until)];
    if (!waitedMs && !frozenMs) return undefined;
    return { [ATTR.callerWaitMs]: waitedMs || undefined, [ATTR.frozenMs]: frozenMs || undefined };
  }

  #redact(text: string): string {
    const { method, args, taskId } = this.call.request;
    // The answer to a request about a task may quote the arguments of its start, which this call never saw.
    if (isTaskMethod(method)) return '';
    return scrub(withoutArguments(withoutTaskId(text, taskId), this.#answers ? [this.#answers, args] : args));
  }

  #after(ms: number): HrTime {
    return addHrTimes(this.#start, millisToHrTime(ms));
  }

  #describe({ outcome, upstream, error, summary }: CallEnding): string | undefined {
    if (summary) return scrub(summary);
    if (outcome !== 'error' || !upstream) return undefined;
    // A transport's error can quote the URL, or the body of the answer.
    const message = this.call.request.side === 'client' && upstreamLabel(upstream) ? '' : messageOf(error);
    return this.#redact(labelled(upstream, message)) || undefined;
  }
}
