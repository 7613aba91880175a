import { trace } from '@opentelemetry/api';
import { ATTR } from '../../../protocol/conventions.js';
import { field } from '../../../protocol/fields.js';
import type { Call } from '../core/call.js';
import { safely } from '../warn.js';

/**
 * Sentry's wrapper makes a span of each request too. If that is the active span, the call's span names it, so that the
 * dashboard counts the request once. Sentry's span is left as it is.
 */
export function noteDuplicateSpan(call: Call | undefined): void {
  if (!call || call.span.duplicate) return;
  const active = trace.getActiveSpan();
  if (!active) return;
  safely(() => {
    const { id, method, tool } = call.request;
    const attribute = (key: string): unknown => field(active, 'attributes', key);
    const isSame =
      attribute('mcp.request.id') === String(id) &&
      attribute(ATTR.method) === method &&
      (tool === undefined || attribute('mcp.tool.name') === tool);
    if (isSame) call.span.duplicate = active.spanContext();
  });
}
