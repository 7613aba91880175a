import { createServer, type RequestListener } from 'node:http';
import { findRoute } from '../../lib/api/routes';
import type { Runtime } from '../../lib/api/runtime';
import { receiveTraces, TRACES_PATH } from '../../lib/ingest/otlp/receive';
import { uploadOf } from '../../lib/ingest/upload';
import { packagePath } from '../../lib/model/paths';
import type { Front } from './listen';
import { refuse, send } from './reply';
import { isExport, pathOf } from './request';

/** Spans go straight to ingest, since Next's routing would cost more than storing a small batch. */
export async function openRoutes(front: Front, runtime: Runtime, dev: boolean): Promise<RequestListener> {
  Object.assign(process.env, { NODE_ENV: dev ? 'development' : 'production', NEXT_TELEMETRY_DISABLED: '1' });
  const { default: next } = await import('next');
  const { hostname, port } = new URL(front.url);
  // Next takes over its server's upgrades. They would pass the gate by, and some exporters offer one with every request.
  const httpServer = dev ? front.server : createServer();
  const app = next({ dev, dir: packagePath(''), hostname, port: Number(port), httpServer });
  await app.prepare();
  const pages = app.getRequestHandler();

  return (request, response) => {
    const path = pathOf(request);
    if (!isExport(request)) {
      // Next would answer any method at a page's address with the page.
      if (['GET', 'HEAD'].includes(request.method!) || findRoute(request.method!, path))
        return void pages(request, response);
      return refuse(response, 404, `no route takes ${request.method} at this path`);
    }
    if (request.method !== 'POST')
      return refuse(response, 405, `spans are sent with POST, to ${TRACES_PATH}`, { allow: 'POST' });
    void receiveTraces(
      uploadOf(request),
      path.toLowerCase() === TRACES_PATH ? TRACES_PATH : path,
      runtime,
    ).then((reply) => send(response, reply));
  };
}
