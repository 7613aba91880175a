import { gzipSync } from 'node:zlib';
import { context } from '@opentelemetry/api';
import { suppressTracing } from '@opentelemetry/core';
import { SENT_AT_HEADER } from '../../../protocol/endpoint.js';
import { PROXY_FAILED } from '../../../protocol/outbound/choose-proxy.js';
import { HttpClient } from '../http-client.js';
import { readCertificates } from './certificates.js';
import type { Destination } from './destination.js';

export type Answer = { status: number; body: string; retryAfter?: string } | { failure: string };

const TIMEOUT_MS = 10_000;
const MAX_ANSWER_LENGTH = { POST: 4_096, GET: 16 * 1024 * 1024 };

const client = new HttpClient();

/** The headers state this process's time, so that the dashboard can correct for a clock that is behind. */
export const requestOptions = (
  { headers, certificates, gzip }: Destination,
  method: 'GET' | 'POST',
): { headers: Record<string, string> } => ({
  ...(certificates && readCertificates(certificates)),
  headers: {
    ...headers,
    ...(gzip && method === 'POST' && { 'content-encoding': 'gzip' }),
    [SENT_AT_HEADER]: String(Date.now()),
  },
});

export const packBody = ({ gzip }: Destination, body: Uint8Array): Uint8Array =>
  gzip ? gzipSync(body, { level: 1 }) : body;

/**
 * Posts the body, or makes a GET if there is none. It gives up after 10 s, or after `allowedMs()` if that is longer
 * by then. OpenTelemetry's exporter does not fit: its sockets and retry timers keep a process alive, and it sends
 * `OTEL_EXPORTER_OTLP_HEADERS` to any address.
 */
export async function send(
  destination: Destination,
  body?: Uint8Array,
  allowedMs = (): number => 0,
  connectMs?: number,
): Promise<Answer> {
  const { url, proxy } = destination;
  const method = body ? 'POST' : 'GET';
  const controller = new AbortController();
  let timer: NodeJS.Timeout | undefined;
  const waitOn = (waitedMs: number): void => {
    const limitMs = Math.max(TIMEOUT_MS, allowedMs());
    if (waitedMs >= limitMs) controller.abort();
    else timer = setTimeout(waitOn, limitMs - waitedMs, limitMs).unref();
  };
  waitOn(0);
  try {
    const options = {
      ...requestOptions(destination, method),
      proxy,
      body: body && packBody(destination, body),
    };
    // Otherwise the application's HTTP instrumentation would trace every export.
    const response = await context.with(suppressTracing(context.active()), () =>
      client.request(new URL(url), { ...options, method, signal: controller.signal, unref: true, connectMs }),
    );
    let text = '';
    for await (const chunk of response.setEncoding('utf8') as AsyncIterable<string>)
      text += chunk.slice(0, MAX_ANSWER_LENGTH[method] - text.length);
    return { status: response.statusCode ?? 0, body: text, retryAfter: response.headers['retry-after'] };
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    if (code?.startsWith('HPE_')) return { failure: 'its answer is not HTTP/1: is that a gRPC port?' };
    return { failure: code === PROXY_FAILED ? message : (code ?? message) };
  } finally {
    clearTimeout(timer);
  }
}
