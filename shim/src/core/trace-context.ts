/** How the shim's spans find their parents. None of them is ever the active span, which is the application's. */
import {
  context,
  type Context,
  createContextKey,
  defaultTextMapGetter,
  defaultTextMapSetter,
  isSpanContextValid,
  ROOT_CONTEXT,
  type SpanContext,
  trace,
} from '@opentelemetry/api';
import { TraceState, W3CTraceContextPropagator } from '@opentelemetry/core';
import { META } from '../../../protocol/conventions.js';
import { field, textField } from '../../../protocol/fields.js';
import { followLink, LINK_KEY, linkValue } from '../../../protocol/trace-link.js';
import type { CallSpan } from './call-span.js';
import type { Message } from './messages.js';

const propagator = new W3CTraceContextPropagator();
const ENCLOSING_CALL = createContextKey('tailwatch-mcp enclosing call');

const asParent = (span: SpanContext | undefined): Context =>
  span ? trace.setSpanContext(ROOT_CONTEXT, span) : ROOT_CONTEXT;

/** Reads the `traceparent` and `tracestate` members of any value. */
function extract(holder: unknown): SpanContext | undefined {
  const traceparent = textField(holder, 'traceparent');
  if (!traceparent) return undefined;
  const carrier = { traceparent, tracestate: textField(holder, 'tracestate') };
  return trace.getSpanContext(propagator.extract(ROOT_CONTEXT, carrier, defaultTextMapGetter));
}

/** Where the dashboard puts a span: at the guard's or proxy's span, or in its trace, if its `tracestate` links to one. */
function linked(span: SpanContext | undefined): SpanContext | undefined {
  if (!span?.traceState?.get(LINK_KEY)) return span;
  const { traceId, parentId } = followLink(span.traceState.serialize(), span.traceId, span.spanId);
  return { ...span, traceId, spanId: parentId };
}

const remoteParent = (holder: unknown): SpanContext | undefined => linked(extract(holder));

const enclosingCall = (): SpanContext | undefined => extract(context.active().getValue(ENCLOSING_CALL));

function activeSpan(): SpanContext | undefined {
  const active = trace.getSpanContext(context.active());
  return active && isSpanContextValid(active) ? active : undefined;
}

/** The application's active span, as a parent for one of the shim's. */
export const applicationSpan = (): SpanContext | undefined => linked(activeSpan());

/** Runs work on behalf of a call, so that the calls which it makes join that one's trace. */
export function withinCall<T>(call: { readonly traceparent?: string }, work: () => T): T {
  return context.with(context.active().setValue(ENCLOSING_CALL, call), work);
}

export const parentOfJob = (record: object): Context => asParent(extract(record));

/** The caller's trace: from the request's `_meta`, else from this process, else from the HTTP headers. */
export const parentOfIncoming = (params: unknown, headers: unknown): Context =>
  asParent(
    remoteParent(field(params, '_meta')) ?? enclosingCall() ?? applicationSpan() ?? remoteParent(headers),
  );

export const parentOfOutgoing = (params: unknown): Context =>
  asParent(enclosingCall() ?? remoteParent(field(params, '_meta')) ?? applicationSpan());

/**
 * The `_meta` entries that lead a server's span to `span`, which is a client guard's or a proxy's. The server's own
 * tracer needs a parent that the caller's application exports, so `span` takes the `traceparent` only if there is none.
 */
export function linkingMeta(params: unknown, span: CallSpan): Record<string, string> {
  const named = extract(field(params, '_meta'));
  const application = named ?? activeSpan();
  span.adopt(linked(application));
  if (!application) return { traceparent: span.traceparent, [META.addedTrace]: span.traceparent };

  const link = linkValue(application.spanId, span.context);
  const traceState = (application.traceState ?? new TraceState()).set(LINK_KEY, link);
  if (named) return { tracestate: traceState.serialize() };
  const added = { traceparent: '' };
  propagator.inject(asParent({ ...application, traceState }), added, defaultTextMapSetter);
  return { ...added, [META.addedTrace]: added.traceparent };
}

/** Undoes `linkingMeta`, so that the server's own tracer sees the request as the caller's application made it. */
export function withoutLinkingMeta(message: Message): Message {
  const given = field(message.params, '_meta') as Record<string, unknown> | undefined;
  if (typeof given?.traceparent !== 'string') return message;
  const state = new TraceState(textField(given, 'tracestate'));
  const { [META.addedTrace]: added, ...meta } = given;
  if (added === undefined && !state.get(LINK_KEY)) return message;

  const isAdded = added === meta.traceparent;
  meta.tracestate = isAdded ? '' : state.unset(LINK_KEY).serialize();
  if (!meta.tracestate) delete meta.tracestate;
  if (isAdded) delete meta.traceparent;
  const { _meta, ...params } = message.params as { _meta: unknown };
  return { ...message, params: Object.keys(meta).length > 0 ? { ...params, _meta: meta } : params };
}
