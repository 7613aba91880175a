import { parseKeyPairsIntoRecord } from '@opentelemetry/core';
import { DEFAULT_ENDPOINT, parseHttpUrl, tracesUrl } from '../../../protocol/endpoint.js';
import { warnOnce } from '../warn.js';

export interface Destination {
  url: string;
  headers: Record<string, string>;
}

const STILL_GUARDED = 'Deadlines and breakers still work';

/** OpenTelemetry's specification accepts only `true`, in any letter case, and asks for a warning on other values. */
function isDisabled(env: NodeJS.ProcessEnv): boolean {
  const value = env.OTEL_SDK_DISABLED?.trim().toLowerCase() || 'false';
  if (value !== 'true' && value !== 'false')
    warnOnce('disabled', 'OTEL_SDK_DISABLED is neither true nor false, so it is ignored');
  return value === 'true';
}

/** Where spans go. A setting that cannot be used is reported, and nothing is exported. */
export function resolveDestination(
  options: { endpoint?: string; token?: string },
  env: NodeJS.ProcessEnv,
): Destination | undefined {
  const own = options.endpoint?.trim() || env.TAILWATCH_ENDPOINT?.trim();
  const token = options.token?.trim() || env.TAILWATCH_TOKEN?.trim();
  if (isDisabled(env)) {
    // A user who has named a dashboard expects to see the server there.
    if (own) warnOnce('disabled', `OTEL_SDK_DISABLED is true, so no spans are exported. ${STILL_GUARDED}`);
    return undefined;
  }
  const read = (name: string): string | undefined => env[`OTEL_EXPORTER_OTLP_${name}`]?.trim() || undefined;
  // A gRPC receiver cannot read OTLP/HTTP.
  const grpc = (read('TRACES_PROTOCOL') ?? read('PROTOCOL'))?.toLowerCase() === 'grpc';
  if (grpc && !own) {
    warnOnce(
      'grpc',
      'OTEL_EXPORTER_OTLP_[TRACES_]PROTOCOL is grpc, which the shim does not speak, so no spans are exported. ' +
        `Set TAILWATCH_ENDPOINT to the dashboard, or to a collector's OTLP/HTTP port (usually 4318). ${STILL_GUARDED}`,
    );
    return undefined;
  }
  const [exact, base] = grpc ? [] : [read('TRACES_ENDPOINT'), read('ENDPOINT')];
  const otlpUrl = exact ? parseHttpUrl(exact) : base ? tracesUrl(base) : undefined;
  const url = own || !(exact ?? base) ? tracesUrl(own || DEFAULT_ENDPOINT) : otlpUrl;
  if (!url) {
    const setting = own ? 'endpoint (or TAILWATCH_ENDPOINT)' : 'OTEL_EXPORTER_OTLP_ENDPOINT';
    warnOnce('endpoint', `${setting} is not an http or https address, so no spans are exported`);
    return undefined;
  }

  // The OTLP headers are often another vendor's keys, so they go only to the OTLP endpoint. An endpoint that has them
  // is probably that vendor's, so it gets the token only if it was named as the dashboard.
  const pairs =
    url.href === otlpUrl?.href
      ? ['HEADERS', 'TRACES_HEADERS'].flatMap((name) => Object.entries(parseKeyPairsIntoRecord(read(name))))
      : [];
  const headers = Object.fromEntries(pairs.map(([name, value]) => [name.toLowerCase(), value]));
  const sendToken = token && (own || pairs.length === 0);
  if (sendToken) headers.authorization = `Bearer ${token}`;
  return { url: url.href, headers: { ...headers, 'content-type': 'application/json' } };
}
