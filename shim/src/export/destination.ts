import { parseKeyPairsIntoRecord } from '@opentelemetry/core';
import { DEFAULT_ENDPOINT, parseHttpUrl, tracesUrl } from '../../../protocol/endpoint.js';
import { warnOnce } from '../warn.js';

export interface Destination {
  url: string;
  headers: Record<string, string>;
}

type Env = Record<string, string | undefined>;

const STILL_GUARDED = 'Deadlines and breakers still work';

interface OtlpSettings {
  named: boolean;
  /** A gRPC receiver cannot read OTLP/HTTP. */
  grpc?: boolean;
  url?: URL;
  headers: Record<string, string>;
}

function otlpSettings(env: Env): OtlpSettings {
  const read = (name: string): string | undefined => env[`OTEL_EXPORTER_OTLP_${name}`]?.trim() || undefined;
  const exact = read('TRACES_ENDPOINT');
  const base = read('ENDPOINT');
  if ((read('TRACES_PROTOCOL') ?? read('PROTOCOL'))?.toLowerCase() === 'grpc')
    return { named: false, grpc: true, headers: {} };
  if (!(exact ?? base)) return { named: false, headers: {} };
  const pairs = {
    ...parseKeyPairsIntoRecord(read('HEADERS')),
    ...parseKeyPairsIntoRecord(read('TRACES_HEADERS')),
  };
  const headers = Object.fromEntries(
    Object.entries(pairs).map(([name, value]) => [name.toLowerCase(), value]),
  );
  return { named: true, url: exact ? parseHttpUrl(exact) : tracesUrl(base ?? ''), headers };
}

/** In OpenTelemetry's specification only `true`, in any letter case, is true, and a stray value deserves a warning. */
function isDisabled(env: Env): boolean {
  const value = env.OTEL_SDK_DISABLED?.trim().toLowerCase() || 'false';
  if (value !== 'true' && value !== 'false')
    warnOnce('disabled', 'OTEL_SDK_DISABLED is neither true nor false, so it is ignored');
  return value === 'true';
}

/** Where spans go. A setting that cannot be used is reported, and nothing is exported. */
export function resolveDestination(
  options: { endpoint?: string; token?: string },
  env: Env,
): Destination | undefined {
  const own = options.endpoint?.trim() || env.TAILWATCH_ENDPOINT?.trim();
  const token = options.token?.trim() || env.TAILWATCH_TOKEN?.trim();
  if (isDisabled(env)) {
    // Whoever names a dashboard expects to see the server there.
    if (own) warnOnce('disabled', `OTEL_SDK_DISABLED is true, so no spans are exported. ${STILL_GUARDED}`);
    return undefined;
  }
  const otlp = otlpSettings(env);
  if (otlp.grpc && !own) {
    warnOnce(
      'grpc',
      'OTEL_EXPORTER_OTLP_[TRACES_]PROTOCOL is grpc, which the shim does not speak, so no spans are exported. ' +
        `Set TAILWATCH_ENDPOINT to the dashboard, or to a collector's OTLP/HTTP port (usually 4318). ${STILL_GUARDED}`,
    );
    return undefined;
  }
  const url = own || !otlp.named ? tracesUrl(own || DEFAULT_ENDPOINT) : otlp.url;
  if (!url) {
    const setting = own ? 'endpoint (or TAILWATCH_ENDPOINT)' : 'OTEL_EXPORTER_OTLP_ENDPOINT';
    warnOnce('endpoint', `${setting} is not an http or https address, so no spans are exported`);
    return undefined;
  }

  // Each credential goes only where it was meant to: the OTLP headers are often another vendor's keys,
  // and an endpoint that has them is that vendor's.
  const headers = url.href === otlp.url?.href ? otlp.headers : {};
  const sendToken = token && (own || Object.keys(headers).length === 0);
  return {
    url: url.href,
    headers: {
      ...headers,
      ...(sendToken && { authorization: `Bearer ${token}` }),
      'content-type': 'application/json',
    },
  };
}
