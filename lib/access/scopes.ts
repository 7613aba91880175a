export const SCOPES = ['ingest', 'read', 'admin'] as const;
export type Scope = (typeof SCOPES)[number];

/** What the gate tells pages and routes of a request. It overwrites whatever the client sent. */
export const ACCESS_HEADER = 'x-tailwatch-access';
/** `open`: sign-in is off. `person`: signed in with the password. `none`: only health is reached like this. */
export type Access = Scope | 'open' | 'person' | 'none';

const FOR_INGEST = [
  /^POST \/v1\/traces$/,
  // The route itself insists on one server.
  /^GET \/api\/v1\/advice$/,
  /^GET \/api\/v1\/servers\/[^/]+\/advice$/,
  /^GET \/downloads\/tailwatch-mcp\.tgz$/,
];
const ADMIN_ONLY = /^\/(access|api\/v1\/tokens)/i;

/** Nothing is allowed that is not named here, so a new route is closed until someone decides otherwise. */
export function permits(access: Access, method: string, path: string): boolean {
  const route = `${method === 'HEAD' ? 'GET' : method} ${path}`;
  if (route === 'GET /api/health') return true;
  if (access === 'ingest') return FOR_INGEST.some((pattern) => pattern.test(route));
  if (access === 'read')
    return path === '/mcp' || (route.startsWith('GET ') && !ADMIN_ONLY.test(decodeURIComponent(path)));
  return access === 'admin' || access === 'person' || access === 'open';
}
