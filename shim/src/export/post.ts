import http from 'node:http';
import https from 'node:https';
import { context } from '@opentelemetry/api';
import { suppressTracing } from '@opentelemetry/core';
import type { Destination } from './destination.js';

export type Answer = { status: number; body: string; retryAfter?: string } | { failure: string };

const TIMEOUT_MS = 10_000;
const MAX_ANSWER_LENGTH = { POST: 4_096, GET: 16 * 1024 * 1024 };

const clients = {
  http: { request: http.request, agent: new http.Agent({ keepAlive: true }) },
  https: { request: https.request, agent: new https.Agent({ keepAlive: true }) },
};

/**
 * One OTLP request. The stock exporter does not fit: its sockets and retry timers keep a process alive,
 * and it sends `OTEL_EXPORTER_OTLP_HEADERS` to any address.
 */
export const post = (destination: Destination, body: Uint8Array): Promise<Answer> =>
  exchange('POST', destination, body);

export const get = (destination: Destination): Promise<Answer> => exchange('GET', destination);

function exchange(method: 'POST' | 'GET', { url, headers }: Destination, body?: Uint8Array): Promise<Answer> {
  const { request, agent } = clients[url.startsWith('https:') ? 'https' : 'http'];
  return new Promise((resolve) => {
    const fail = (error: NodeJS.ErrnoException): void => resolve({ failure: error.code ?? error.message });
    const options = { method, headers, agent, signal: AbortSignal.timeout(TIMEOUT_MS) };
    const send = (): void => {
      request(url, options, (response) => {
        let text = '';
        response.setEncoding('utf8');
        response.on(
          'data',
          (chunk: string) => (text += chunk.slice(0, MAX_ANSWER_LENGTH[method] - text.length)),
        );
        response.on('error', fail);
        response.on('end', () => {
          resolve({
            status: response.statusCode ?? 0,
            body: text,
            retryAfter: response.headers['retry-after'],
          });
        });
      })
        .on('socket', (socket) => socket.unref())
        .on('error', fail)
        .end(body);
    };
    try {
      // Otherwise the application's HTTP instrumentation would trace every export.
      context.with(suppressTracing(context.active()), send);
    } catch (error) {
      fail(error as Error);
    }
  });
}
