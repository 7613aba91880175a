import {
  type Context,
  context,
  defaultTextMapGetter,
  isSpanContextValid,
  ROOT_CONTEXT,
  trace,
} from '@opentelemetry/api';
import { W3CTraceContextPropagator } from '@opentelemetry/core';
import { field, textField } from '../fields.js';

const propagator = new W3CTraceContextPropagator();

function extract(read: (name: string) => string | null | undefined): Context | undefined {
  const traceparent = read('traceparent');
  if (!traceparent) return undefined;
  const carrier = { traceparent, tracestate: read('tracestate') };
  const found = propagator.extract(ROOT_CONTEXT, carrier, defaultTextMapGetter);
  return found === ROOT_CONTEXT ? undefined : found;
}

function fromActiveSpan(): Context | undefined {
  const active = trace.getSpanContext(context.active());
  return active && isSpanContextValid(active) ? trace.setSpanContext(ROOT_CONTEXT, active) : undefined;
}

/** The caller's trace: from the request's `_meta`, else the application's HTTP span, else the HTTP headers. */
export function traceParentOf(params: unknown, transportInfo: unknown): Context {
  const headers = field(transportInfo, 'request', 'headers') as Headers | undefined;
  return (
    extract((name) => textField(params, '_meta', name)) ??
    fromActiveSpan() ??
    extract((name) => headers?.get(name) ?? textField(transportInfo, 'requestInfo', 'headers', name)) ??
    ROOT_CONTEXT
  );
}
