export const SCOPES = ['ingest', 'read', 'admin'] as const;
export type Scope = (typeof SCOPES)[number];

/** What the gate tells pages and routes of a request. It overwrites whatever the client sent. */
export const ACCESS_HEADER = 'x-tailwatch-access';
/** `open`: sign-in is off. `person`: signed in with the password. `none`: only health is reached like this. */
export type Access = Scope | 'open' | 'person' | 'none';

/** Who may use a route, besides admins and people. */
export type RouteScopes = readonly Exclude<Scope, 'admin'>[] | 'anyone';

/** A route that states no scopes is closed to all but admins and people. */
export function permits(access: Access, scopes: RouteScopes | undefined): boolean {
  if (scopes === 'anyone' || access === 'admin' || access === 'person' || access === 'open') return true;
  return access !== 'none' && scopes !== undefined && scopes.includes(access);
}
