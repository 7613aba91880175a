import { randomBytes } from 'node:crypto';
import { hostname } from 'node:os';
import type { Tracer } from '@opentelemetry/api';
import { detectResources, envDetector, resourceFromAttributes } from '@opentelemetry/resources';
import { AlwaysOnSampler, type SpanProcessor, TracerProvider } from '@opentelemetry/sdk-trace';
import { ATTR, FORMAT_VERSION } from '../../../protocol/conventions.js';
import { processWide } from '../process-wide.js';
import { version } from '../version.js';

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
export const instance = processWide('instance', () => {
  return `${hostname().slice(0, 63)}-${process.pid}-${randomBytes(3).toString('hex')}`;
});

/** A provider of the shim's own, never registered: it samples nothing and leaves the application's alone. */
export function createSpanSource(server: ServerIdentity, processor: SpanProcessor): SpanSource {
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
    spanProcessors: [processor],
    spanLimits: { eventCountLimit: Infinity },
  });
  const environment = String(
    resource.attributes[ATTR.environment] ?? configured['deployment.environment'] ?? 'default',
  );
  return { tracer: provider.getTracer('tailwatch-mcp', version), serverName, environment };
}
