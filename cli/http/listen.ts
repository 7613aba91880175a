import { once } from 'node:events';
import { createServer, type RequestListener, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { Address } from '../config';
import { refuse } from './reply';

export const DRAIN_MS = 9_000;

export interface Listener {
  server: Server;
  url: string;
  /** Until this is called, every request gets a 503 that exporters retry. */
  open(handler: RequestListener): void;
  /** Lets requests in progress finish. */
  close(): Promise<void>;
}

/** Gives each path one spelling, so that Next serves the page that was matched. Stray slashes are dropped, since exporters follow no redirect. */
function normalised(target: string): string | undefined {
  try {
    const { pathname, search } = new URL(`http://localhost/${target}`);
    decodeURIComponent(pathname);
    return `/${pathname.split('/').filter(Boolean).join('/')}${search}`;
  } catch {
    return undefined;
  }
}

export async function listen({ host, port }: Address): Promise<Listener> {
  let handler: RequestListener | undefined;
  const server = createServer((request, response) => {
    const url = normalised(request.url ?? '');
    if (!url) return refuse(response, 400, 'the path is not valid percent-encoded UTF-8');
    request.url = url;
    if (!handler) return refuse(response, 503, 'Tailwatch is starting or stopping', { connection: 'close' });
    response.setHeader('x-content-type-options', 'nosniff');
    // The rest of a body that was refused midway would block the connection's next request.
    response.once('finish', () => request.readableEnded || request.removeAllListeners('readable').resume());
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
    open: (given) => void (handler = given),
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
