/** How the shim's spans find their parents. None of them is ever the active span, which is the application's. */
import {
  type Context,
  context,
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

type Read = (name: string) => string | undefined;

const propagator = new W3CTraceContextPropagator();
const ENCLOSING_CALL = createContextKey('tailwatch-mcp enclosing call');

const asParent = (span: SpanContext | undefined): Context =>
  span ? trace.setSpanContext(ROOT_CONTEXT, span) : ROOT_CONTEXT;

const inMeta =
  (params: unknown): Read =>
  (name) =>
    textField(params, '_meta', name);

function extract(read: Read): SpanContext | undefined {
  const traceparent = read('traceparent');
  if (!traceparent) return undefined;
  const carrier = { traceparent, tracestate: read('tracestate') };
  return trace.getSpanContext(propagator.extract(ROOT_CONTEXT, carrier, defaultTextMapGetter));
}

/** The span that a request names, or the guard's or proxy's span if its `tracestate` links to one. */
function remoteParent(read: Read): SpanContext | undefined {
  const named = extract(read);
  if (!named?.traceState?.get(LINK_KEY)) return named;
  const { traceId, parentId } = followLink(named.traceState.serialize(), named.traceId, named.spanId);
  return { ...named, traceId, spanId: parentId };
}

function enclosingCall(): SpanContext | undefined {
  const call = context.active().getValue(ENCLOSING_CALL);
  return extract((name) => textField(call, name));
}

export function applicationSpan(): SpanContext | undefined {
  const active = trace.getSpanContext(context.active());
  return active && isSpanContextValid(active) ? active : undefined;
}

/** Runs work on behalf of a call, so that the calls which it makes join that one's trace. */
export function withinCall<T>(call: { readonly traceparent?: string }, work: () => T): T {
  return context.with(context.active().setValue(ENCLOSING_CALL, call), work);
}

export const parentOfJob = (record: { traceparent?: string }): Context =>
  asParent(extract((name) => textField(record, name)));

/** The caller's trace: from the request's `_meta`, else from this process, else from the HTTP headers. */
export const parentOfIncoming = (params: unknown, header?: Read): Context =>
  asParent(
    remoteParent(inMeta(params)) ?? enclosingCall() ?? applicationSpan() ?? (header && remoteParent(header)),
  );

export const parentOfOutgoing = (params: unknown): Context =>
  asParent(enclosingCall() ?? remoteParent(inMeta(params)) ?? applicationSpan());

/**
 * The `_meta` entries that lead a server's span to `span`, which is a client guard's or a proxy's. The server's own
 * tracer needs a parent that the caller's application exports, so `span` takes the `traceparent` only if there is none.
 */
export function linkingMeta(params: unknown, span: CallSpan): Record<string, string> {
  const named = extract(inMeta(params));
  const application = named ?? applicationSpan();
  span.adopt(application);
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
