/** Everything that is served, and who may use it. */
import type { RouteScopes } from '../model/scopes';
import { type Operation, OPERATIONS } from './operations';

type Route = Pick<Operation, 'scopes' | 'query'>;

const READ: RouteScopes = ['read'];

/** What is no JSON operation. A test holds this list against the files of the pages. */
export const OTHER_ROUTES: Record<string, RouteScopes> = {
  'GET /': READ,
  'GET /access': [],
  'GET /alerts': READ,
  'GET /alerts/channels': READ,
  'GET /alerts/rules': READ,
  'GET /alerts/{id}': READ,
  'GET /calls': READ,
  'GET /calls/{id}': READ,
  'GET /jobs': READ,
  'GET /servers/{name}': READ,
  'GET /servers/{name}/compare': READ,
  'GET /servers/{name}/jobs/{id}': READ,
  'GET /servers/{name}/tools/{tool}': READ,
  'GET /status': READ,
  'GET /tuning': READ,
  'GET /sign-in': 'anyone',
  'POST /sign-in': 'anyone',
  'POST /sign-out': 'anyone',
  'GET /icon.svg': READ,
  'GET /_next/static/*': READ,
  'GET /downloads/tailwatch-mcp.tgz': ['read', 'ingest'],
  'GET /api/openapi.json': READ,
  'GET /metrics': READ,
  'POST /mcp': READ,
  // An MCP client asks for a stream, and must be told that there is none.
  'GET /mcp': READ,
  'DELETE /mcp': READ,
};

const ROUTES = [
  ...Object.entries<Route>(OPERATIONS),
  ...Object.entries(OTHER_ROUTES).map(([route, scopes]): [string, Route] => [route, { scopes }]),
]
  // A fixed path goes before one with a parameter in its place.
  .toSorted(([a], [b]) => a.split('{').length - b.split('{').length)
  .map(([name, route]): [RegExp, Route] => {
    const pattern = name
      .replaceAll('.', '\\.')
      .replace('*', '.+')
      .replace(/\{\w+\}/g, '[^/]+');
    return [new RegExp(`^${pattern}$`), route];
  });

export function findRoute(method: string, path: string): Route | undefined {
  const name = `${method === 'HEAD' ? 'GET' : method} ${path}`;
  return ROUTES.find(([pattern]) => pattern.test(name))?.[1];
}
