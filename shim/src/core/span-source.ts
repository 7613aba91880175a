import { randomBytes } from 'node:crypto';
import { hostname } from 'node:os';
import type { Tracer } from '@opentelemetry/api';
import { detectResources, envDetector, resourceFromAttributes } from '@opentelemetry/resources';
import { AlwaysOnSampler, type SpanProcessor, TracerProvider } from '@opentelemetry/sdk-trace';
import { ATTR, FORMAT_VERSION } from '../../../protocol/conventions.js';
import { processWide, version } from '../process-wide.js';

export interface ServerIdentity {
  name?: string;
  version?: string;
  environment?: string;
  /** The client's name, if this process is one of the server's callers. */
  caller?: string;
}

export interface SpanSource {
  tracer: Tracer;
  serverName: string;
  environment: string;
}

// Containers reuse host names and process ids, hence the random part.
export const instance = processWide(
  'instance',
  () => `${hostname().slice(0, 63)}-${process.pid}-${randomBytes(3).toString('hex')}`,
);

/**
 * The shim has its own provider, which keeps every span. It is never registered, so the application's is left alone.
 */
export function createSpanSource(server: ServerIdentity, queue: Pick<SpanProcessor, 'onEnd'>): SpanSource {
  const configured = detectResources({ detectors: [envDetector] }).attributes;
  const service = configured[ATTR.serviceName]?.toString();
  const serverName = server.name ?? service ?? 'unnamed';
  const resource = resourceFromAttributes({
    [ATTR.serviceVersion]: server.version,
    ...configured,
    [ATTR.serviceName]: service ?? server.caller ?? serverName,
    // A process can be both an instance of a server and its caller.
    [ATTR.instance]: server.caller === undefined ? instance : `${instance}-caller`,
    [ATTR.caller]: server.caller,
    ...(server.environment && { [ATTR.environment]: server.environment }),
    [ATTR.format]: FORMAT_VERSION,
  });
  const provider = new TracerProvider({
    resource,
    sampler: new AlwaysOnSampler(),
    // Nothing flushes or shuts down the provider: the registry flushes the queue itself.
    spanProcessors: [
      { onStart() {}, onEnd: (span) => queue.onEnd(span), async forceFlush() {}, async shutdown() {} },
    ],
    spanLimits: { eventCountLimit: Infinity },
  });
  const environment = String(
    resource.attributes[ATTR.environment] ?? configured['deployment.environment'] ?? 'default',
  );
  return { tracer: provider.getTracer('tailwatch-mcp', version), serverName, environment };
}
