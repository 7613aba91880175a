import { createServer, type RequestListener } from 'node:http';
import { uploadOf } from '../../lib/http/read-limited';
import { receiveTraces } from '../../lib/otlp/receive';
import { packagePath } from '../../lib/paths';
import type { Runtime } from '../../lib/runtime';
import type { Front } from './listen';
import { refuse } from './reply';

/** Spans go straight to ingest, since Next's routing would cost more than storing a small batch. */
export async function openRoutes(
  front: Front,
  { ingest, now, report }: Runtime,
  dev: boolean,
): Promise<RequestListener> {
  Object.assign(process.env, { NODE_ENV: dev ? 'development' : 'production', NEXT_TELEMETRY_DISABLED: '1' });
  const { default: next } = await import('next');
  const { hostname, port } = new URL(front.url);
  // Next takes over its server's upgrades. They would pass the gate by, and some exporters offer one with every request.
  const httpServer = dev ? front.server : createServer();
  const app = next({ dev, dir: packagePath(''), hostname, port: Number(port), httpServer });
  await app.prepare();
  const pages = app.getRequestHandler();

  return (request, response) => {
    if (request.url?.split('?', 1)[0] !== '/v1/traces') return void pages(request, response);
    if (request.method !== 'POST')
      return refuse(response, 405, 'spans are sent with POST', { allow: 'POST' });
    receiveTraces(uploadOf(request), ingest, now).then(
      ({ status, headers, body }) =>
        response.writeHead(status, { ...headers, 'content-length': body.length }).end(body),
      (error: unknown) => {
        if (!request.errored) report(error);
        refuse(response, 500, 'the request could not be read');
      },
    );
  };
}
