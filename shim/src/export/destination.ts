import { parseKeyPairsIntoRecord } from '@opentelemetry/core';
import { DEFAULT_ENDPOINT, parseHttpUrl, tracesUrl } from '../../../protocol/endpoint.js';
import { type HttpProxy, proxyFor } from '../../../protocol/outbound/choose-proxy.js';
import { warnOnce } from '../warn.js';
import type { CertificateFiles } from './certificates.js';

export interface Destination {
  url: string;
  headers: Record<string, string>;
  proxy?: HttpProxy;
  certificates?: CertificateFiles;
  gzip?: boolean;
}

const STILL_GUARDED = 'Deadlines and breakers still work';

/** OpenTelemetry's specification accepts only `true`, in any letter case, and asks for a warning on other values. */
function isDisabled(env: NodeJS.ProcessEnv): boolean {
  const value = env.OTEL_SDK_DISABLED?.trim().toLowerCase() || 'false';
  if (value !== 'true' && value !== 'false')
    warnOnce('disabled', 'OTEL_SDK_DISABLED is neither true nor false, so it is ignored');
  return value === 'true';
}

type ReadOtlp = (name: string) => string | undefined;

function usesGzip(read: ReadOtlp): boolean {
  const value = read('COMPRESSION')?.toLowerCase() ?? 'none';
  if (value !== 'gzip' && value !== 'none')
    warnOnce(
      'compression',
      'OTEL_EXPORTER_OTLP_[TRACES_]COMPRESSION is neither gzip nor none, so it is ignored',
    );
  return value === 'gzip';
}

/** The variables may be meant for a collector, so for any other address their authority is only one more. */
function certificatesOf(read: ReadOtlp, isOtlpEndpoint: boolean): CertificateFiles | undefined {
  const [ca, cert, key] = ['CERTIFICATE', 'CLIENT_CERTIFICATE', 'CLIENT_KEY'].map(read);
  if (!cert !== !key)
    warnOnce(
      'client key',
      'an OTLP client certificate needs both its CLIENT_CERTIFICATE and its CLIENT_KEY variable, so none is used',
    );
  return (ca ?? cert) ? { ca, cert, key, keepsRoots: !isOtlpEndpoint } : undefined;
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
  const forTraces: ReadOtlp = (name) => read(`TRACES_${name}`) ?? read(name);
  // A gRPC receiver cannot read OTLP/HTTP.
  const grpc = forTraces('PROTOCOL')?.toLowerCase() === 'grpc';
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
  try {
    return {
      url: url.href,
      headers: { ...headers, 'content-type': 'application/json' },
      proxy: proxyFor(url, env),
      certificates:
        url.protocol === 'https:' ? certificatesOf(forTraces, url.href === otlpUrl?.href) : undefined,
      gzip: usesGzip(forTraces),
    };
  } catch (error) {
    warnOnce(
      'proxy',
      `${(error as Error).message}, so no spans are exported. To go without it, add ${url.hostname} to NO_PROXY. ${STILL_GUARDED}`,
    );
    return undefined;
  }
}
