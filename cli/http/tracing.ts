/** Traces of the dashboard itself. Next traces its pages through the same SDK, once that is started. */
import type { ServerResponse } from 'node:http';
import { context, propagation, SpanKind, SpanStatusCode, trace } from '@opentelemetry/api';
import { rootCause } from '../../lib/model/errors';
import { Agents } from '../../protocol/outbound/agents';
import { proxyFor } from '../../protocol/outbound/choose-proxy';

type Traced = (route: string, response: ServerResponse, serve: () => Promise<void>) => Promise<void>;

const untraced: Traced = (_route, _response, serve) => serve();

/** The attributes are those that Next gives a page's span, so that one search finds both. */
const traced: Traced = (route, response, serve) => {
  const { method, url, headers } = response.req;
  const attributes = { 'http.method': method, 'http.target': url, 'http.route': route };
  const options = { kind: SpanKind.SERVER, attributes };
  const parent = propagation.extract(context.active(), headers);
  return trace.getTracer('tailwatch').startActiveSpan(`${method} ${route}`, options, parent, (span) => {
    response.once('close', () => {
      if (response.statusCode >= 500) span.setStatus({ code: SpanStatusCode.ERROR });
      if (response.headersSent) span.setAttribute('http.status_code', response.statusCode);
      span.end();
    });
    return serve();
  });
};

/** Returns what wraps a request in a span. A bad endpoint is only reported, since a pager must start without its traces. */
export async function startTracing(
  endpoint: string | undefined,
  report: (fault: unknown) => void,
): Promise<Traced> {
  if (!endpoint) return untraced;
  try {
    const url = `${new URL(endpoint).href.replace(/(?:\/v1\/traces)?\/*$/, '')}/v1/traces`;
    const { NodeSDK } = await import('@opentelemetry/sdk-node');
    const { OTLPTraceExporter } = await import('@opentelemetry/exporter-trace-otlp-http');
    const proxy = proxyFor(new URL(url), process.env);
    const agent = new Agents({ keepAlive: true }).for(new URL(url), proxy);
    const traceExporter = new OTLPTraceExporter({ url, ...(proxy && { httpAgentOptions: () => agent }) });
    new NodeSDK({
      serviceName: 'tailwatch',
      traceExporter,
      metricReaders: [],
      logRecordProcessors: [],
    }).start();
    return traced;
  } catch (error) {
    report(`cannot trace to TAILWATCH_TRACE_ENDPOINT: ${rootCause(error)}`);
    return untraced;
  }
}
