import { SpanKind } from '@opentelemetry/api';
import { createSpanSource } from '../../shim/src/core/span-source';

/** Finished spans of the JavaScript SDK, one for each start time. */
export function calls(...startTimes) {
  const spans = [];
  const { tracer } = createSpanSource({ name: 'docs' }, { onEnd: (span) => spans.push(span) });
  const attributes = { 'mcp.method.name': 'tools/call', 'gen_ai.tool.name': 'search' };
  for (const startTime of startTimes)
    tracer.startSpan('call', { kind: SpanKind.SERVER, attributes, startTime }).end();
  return spans;
}

export const exportWith = (exporter) => new Promise((resolve) => exporter.export(calls(Date.now()), resolve));
