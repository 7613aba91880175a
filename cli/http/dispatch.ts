import { createServer, type ServerResponse } from 'node:http';
import type { Runtime } from '../../lib/api/runtime';
import { receiveTraces } from '../../lib/ingest/otlp/receive';
import { uploadOf } from '../../lib/ingest/upload';
import { packagePath } from '../../lib/model/paths';
import { TRACES_PATH } from '../../protocol/endpoint';
import type { Dispatch } from './gate';
import type { Listener } from './listen';
import { refuse, send } from './reply';
import { startTracing } from './tracing';

/** Aborts once nothing more can be sent, so that what is left of the work for it is dropped. */
function signalOf(response: ServerResponse): AbortSignal {
  const closed = new AbortController();
  if (response.destroyed) closed.abort();
  response.once('close', () => closed.abort());
  return closed.signal;
}

/** Starts Next, which serves only pages and files. Spans and the API are served here, without the cost of its routing. */
export async function openDispatch(listener: Listener, runtime: Runtime, dev: boolean): Promise<Dispatch> {
  const traced = await startTracing(process.env.TAILWATCH_TRACE_ENDPOINT?.trim(), runtime.report);
  Object.assign(process.env, { NODE_ENV: dev ? 'development' : 'production', NEXT_TELEMETRY_DISABLED: '1' });
  const { default: next } = await import('next');
  const { hostname, port } = new URL(listener.url);
  // Next takes over its server's upgrades. They would pass the gate by, and some exporters offer one with every request.
  const httpServer = dev ? listener.server : createServer();
  const app = next({ dev, dir: packagePath(''), hostname, port: Number(port), httpServer });
  await app.prepare();
  const pages = app.getRequestHandler();

  return async (request, response, target, actor) => {
    const { access, binding } = actor;
    const wrongMethod = `no route takes ${request.method} at this path`;
    switch (target.kind) {
      case 'export': {
        if (request.method !== 'POST')
          return refuse(response, 405, `spans are sent with POST, to ${TRACES_PATH}`, { allow: 'POST' });
        const path = target.path.toLowerCase() === TRACES_PATH ? TRACES_PATH : target.path;
        return send(
          response,
          await receiveTraces(uploadOf(request), path, binding ? { ...runtime, binding } : runtime),
        );
      }
      case 'route': {
        const { route, params } = target;
        const { serve } = route;
        const signal = signalOf(response);
        if (!serve) return runtime.readerSignal.run(signal, () => pages(request, response));
        return traced(route.path, response, () =>
          serve({ request, response, params, access, actor, signal }),
        );
      }
      case 'next':
        return pages(request, response);
      case 'wrong-method':
        return refuse(response, 405, wrongMethod, { allow: target.allow.join(', ') });
      case 'unknown':
        return refuse(response, 404, wrongMethod);
    }
  };
}
