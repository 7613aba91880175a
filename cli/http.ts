import { once } from 'node:events';
import { createServer, type RequestListener, type Server, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { Address } from './config';
import { isLoopbackHostHeader } from './loopback';

const DRAIN_MS = 5_000;

export interface Front {
  server: Server;
  url: string;
  /** Until this is called, every request gets a 503 that exporters retry. */
  open(handler: RequestListener): void;
  /** Lets requests in progress finish. */
  close(): Promise<void>;
}

function refuse(response: ServerResponse, status: number, error: string): void {
  response.writeHead(status, {
    'content-type': 'application/json',
    ...(status === 503 && { 'retry-after': '1' }),
  });
  response.end(JSON.stringify({ error }));
}

/** Next would redirect these, and exporters follow no redirect. */
function withoutStraySlashes(url: string): string {
  return url.replace(/^[^?]*/, (path) => `/${path.split('/').filter(Boolean).join('/')}`);
}

export async function listen({ host, port }: Address): Promise<Front> {
  let handler: RequestListener | undefined;
  const server = createServer((request, response) => {
    if (!isLoopbackHostHeader(request.headers.host)) {
      return refuse(response, 403, 'Tailwatch answers only to localhost, 127.0.0.1 and [::1]');
    }
    if (!handler) return refuse(response, 503, 'Tailwatch is starting or stopping');
    request.url = withoutStraySlashes(request.url ?? '/');
    if (!URL.canParse(request.url, 'http://localhost') || !isDecodable(request.url)) {
      return refuse(response, 400, 'the path is not valid percent-encoded UTF-8');
    }
    response.setHeader('x-content-type-options', 'nosniff');
    // The rest of a body that was refused midway would block the connection's next request.
    response.once('finish', () => request.complete || request.removeAllListeners('readable').resume());
    handler(request, response);
  });
  // Longer than the idle heartbeat, so that no shim sends on a connection just as it closes.
  server.keepAliveTimeout = 75_000;

  await once(server.listen(port, host), 'listening').catch((error: NodeJS.ErrnoException) => {
    throw error.code === 'EADDRINUSE'
      ? new Error(`port ${port} is in use: choose another with --port`)
      : error;
  });
  return {
    server,
    url: `http://${host.includes(':') ? `[${host}]` : host}:${(server.address() as AddressInfo).port}`,
    open: (listener) => void (handler = listener),
    async close() {
      handler = undefined;
      const sweep = setInterval(() => server.closeIdleConnections(), 50);
      const force = setTimeout(() => server.closeAllConnections(), DRAIN_MS);
      await new Promise((resolve) => server.close(resolve));
      clearInterval(sweep);
      clearTimeout(force);
    },
  };
}

function isDecodable(url: string): boolean {
  try {
    return decodeURIComponent(url.split('?')[0]!) !== '';
  } catch {
    return false;
  }
}
