import { rootCause } from '../model/errors';

/** A throw from Next's start-up hook would turn every page into a 500, so a fault here is only reported. */
export async function traceTo(endpoint: string): Promise<void> {
  try {
    const url = `${new URL(endpoint).href.replace(/(?:\/v1\/traces)?\/*$/, '')}/v1/traces`;
    // Left to Node: the bundler would rename the SDK's own externals, which breaks an installed package.
    const { NodeSDK } = await import(/* turbopackIgnore: true */ '@opentelemetry/sdk-node');
    const { OTLPTraceExporter } = await import(
      /* turbopackIgnore: true */ '@opentelemetry/exporter-trace-otlp-http'
    );
    const traceExporter = new OTLPTraceExporter({ url });
    new NodeSDK({
      serviceName: 'tailwatch',
      traceExporter,
      metricReaders: [],
      logRecordProcessors: [],
    }).start();
  } catch (error) {
    console.error('tailwatch: cannot trace to TAILWATCH_TRACE_ENDPOINT: %s', rootCause(error));
  }
}
