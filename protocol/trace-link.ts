/**
 * A request has one `traceparent`, which names the span of the caller's application if that traces. The span of a
 * client guard or wrapper then travels in this `tracestate` entry, which tracers copy to the spans that follow.
 */
export const LINK_KEY = 'tailwatch';

const LINK = new RegExp(
  `(?:^|,)[ \\t]*${LINK_KEY}=([0-9a-f]{16})-([0-9a-f]{32})-([0-9a-f]{16})[ \\t]*(?:,|$)`,
);

export const linkValue = (applicationSpanId: string, linked: { traceId: string; spanId: string }): string =>
  `${applicationSpanId}-${linked.traceId}-${linked.spanId}`;

/** A span's place on the dashboard: in the linked span's trace, and under that span in place of the application's. */
export function followLink(
  traceState: string | undefined,
  traceId: string,
  parentId: string,
): { traceId: string; parentId: string } {
  const [, application, linkedTrace, linkedSpan] = (traceState && LINK.exec(traceState)) || [];
  if (!linkedTrace || !linkedSpan) return { traceId, parentId };
  return { traceId: linkedTrace, parentId: parentId === application ? linkedSpan : parentId };
}
