/**
 * A request has one `traceparent`, and where the caller's application traces, that names the application's span.
 * The client guard's span then travels in this `tracestate` entry, which every tracer copies to the spans that follow.
 */
export const LINK_KEY = 'tailwatch';

const LINK = new RegExp(
  `(?:^|,)[ \\t]*${LINK_KEY}=([0-9a-f]{16})-([0-9a-f]{32})-([0-9a-f]{16})[ \\t]*(?:,|$)`,
);

export const linkValue = (applicationSpanId: string, guard: { traceId: string; spanId: string }): string =>
  `${applicationSpanId}-${guard.traceId}-${guard.spanId}`;

/** A span's place on the dashboard: in the guard's trace, and under the guard's span if it is under the application's. */
export function followLink(
  traceState: string | undefined,
  traceId: string,
  parentId: string,
): { traceId: string; parentId: string } {
  const [, application, guardTrace, guardSpan] = (traceState && LINK.exec(traceState)) || [];
  if (!guardTrace || !guardSpan) return { traceId, parentId };
  return { traceId: guardTrace, parentId: parentId === application ? guardSpan : parentId };
}
