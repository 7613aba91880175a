import { parseKeyPairsIntoRecord } from '@opentelemetry/core';
import { warnOnce } from '../warn.js';

export interface Destination {
  url: string;
  headers: Record<string, string>;
}

type Env = Record<string, string | undefined>;

const DEFAULT_ENDPOINT = 'http://127.0.0.1:4318';
const TRACES_PATH = '/v1/traces';

function parse(address: string): URL | undefined {
  const full = address.includes('://') ? address : `http://${address}`;
  const url = URL.canParse(full) ? new URL(full) : undefined;
  return url && ['http:', 'https:'].includes(url.protocol) ? url : undefined;
}

function tracesUrl(base: string): URL | undefined {
  const url = parse(base);
  if (url) url.pathname = url.pathname.replace(/(?:\/v1\/traces)?\/*$/i, '') + TRACES_PATH;
  return url;
}

function otlpSettings(env: Env): { named: boolean; url?: URL; headers: Record<string, string> } {
  const read = (name: string): string | undefined => env[`OTEL_EXPORTER_OTLP_${name}`]?.trim() || undefined;
  const exact = read('TRACES_ENDPOINT');
  const base = read('ENDPOINT');
  // A gRPC receiver cannot read OTLP/HTTP.
  if (!(exact ?? base) || (read('TRACES_PROTOCOL') ?? read('PROTOCOL'))?.toLowerCase() === 'grpc') {
    return { named: false, headers: {} };
  }
  const pairs = {
    ...parseKeyPairsIntoRecord(read('HEADERS')),
    ...parseKeyPairsIntoRecord(read('TRACES_HEADERS')),
  };
  const headers = Object.fromEntries(
    Object.entries(pairs).map(([name, value]) => [name.toLowerCase(), value]),
  );
  return { named: true, url: exact ? parse(exact) : tracesUrl(base ?? ''), headers };
}

/** Where spans go. An address that cannot be used is reported, and nothing is exported. */
export function resolveDestination(
  options: { endpoint?: string; token?: string },
  env: Env,
): Destination | undefined {
  const own = options.endpoint?.trim() || env.TAILWATCH_ENDPOINT?.trim();
  const token = options.token?.trim() || env.TAILWATCH_TOKEN?.trim();
  const otlp = otlpSettings(env);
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
