/** Everything that is served, and who may use it. */
import { toNodeHandler } from '@modelcontextprotocol/node';
import { createMcpHandler } from '@modelcontextprotocol/server';
import type { RouteScopes } from '../model/scopes';
import { collectMetrics } from '../views/metrics/collect';
import { CONTENT_TYPE, exposition } from '../views/metrics/exposition';
import { attempt } from './attempt';
import { buildServer } from './mcp/server';
import { openApiRoute } from './openapi';
import { OPERATIONS } from './operations';
import { type Exchange, type Route, sendJson } from './route';
import { routerOf } from './router';
import { runtime } from './runtime';

const READ: RouteScopes = ['read'];

/** What Next serves. A test holds this list against the files of the pages. */
const PAGES_AND_FILES: Record<string, RouteScopes> = {
  '/': READ,
  '/access': [],
  '/alerts': READ,
  '/alerts/channels': READ,
  '/alerts/rules': READ,
  '/alerts/{id}': READ,
  '/audit': [],
  '/calls': READ,
  '/calls/{id}': READ,
  '/clients': READ,
  '/connect': READ,
  '/jobs': READ,
  '/objectives': READ,
  '/review': READ,
  '/servers/{name}': READ,
  '/servers/{name}/compare': READ,
  '/servers/{name}/jobs/{id}': READ,
  '/servers/{name}/tools/{tool}': READ,
  '/status': READ,
  '/tuning': READ,
  '/icon.svg': READ,
  '/_next/static/*': READ,
  '/downloads/tailwatch-mcp.tgz': ['read', 'ingest'],
};

async function serveMetrics({ response, signal }: Exchange): Promise<void> {
  const result = await attempt(new URLSearchParams(), ({ db }) => collectMetrics({ ...runtime(), db }), {
    signal,
  });
  const body = 'data' in result ? exposition(result.data) : `${result.failure.error}\n`;
  response.writeHead(result.status, { 'content-type': CONTENT_TYPE, 'cache-control': 'no-store' }).end(body);
}

const serveMcp = toNodeHandler(createMcpHandler(buildServer));

/** An MCP client asks for a stream and ends its session. A 405 tells it that there is neither, where a 403 would be an error. */
async function refuseMcpSession({ response }: Exchange): Promise<void> {
  sendJson(response, 405, { error: 'MCP messages are sent with POST' }, { allow: 'POST' });
}

export const ROUTES: readonly Route[] = [
  ...OPERATIONS,
  openApiRoute,
  { method: 'GET', path: '/metrics', scopes: READ, serve: serveMetrics },
  {
    method: 'POST',
    path: '/mcp',
    scopes: READ,
    serve: ({ request, response, signal }) =>
      runtime().readerSignal.run(signal, () => serveMcp(request, response)),
  },
  { method: 'GET', path: '/mcp', scopes: READ, serve: refuseMcpSession },
  { method: 'DELETE', path: '/mcp', scopes: READ, serve: refuseMcpSession },
  // The gate serves these itself.
  { method: 'GET', path: '/sign-in', scopes: 'anyone' },
  { method: 'POST', path: '/sign-in', scopes: 'anyone' },
  { method: 'GET', path: '/sign-in/start', scopes: 'anyone' },
  { method: 'GET', path: '/sign-in/callback', scopes: 'anyone' },
  { method: 'POST', path: '/sign-out', scopes: 'anyone' },
  ...Object.entries(PAGES_AND_FILES).map(([path, scopes]): Route => ({ method: 'GET', path, scopes })),
];

const findRoutes = routerOf(ROUTES);

interface Match {
  route?: Route;
  params: Record<string, string>;
  /** The methods that the API takes at this path. */
  allow: string[];
}

/** `path` is still percent-encoded, so that a name may hold a slash. */
export function matchRoute(method: string, path: string): Match {
  const { routes, params } = findRoutes(path);
  return {
    route: routes.find((route) => route.method === (method === 'HEAD' ? 'GET' : method)),
    params,
    allow: routes
      .filter(({ serve }) => serve && serve !== refuseMcpSession)
      .flatMap((route) => (route.method === 'GET' ? ['GET', 'HEAD'] : route.method)),
  };
}
