export const SCOPES = ['ingest', 'read', 'admin'] as const;
export type TokenScope = (typeof SCOPES)[number];

/** The header in which the gate tells pages a request's access. It overwrites whatever the client sent. */
export const ACCESS_HEADER = 'x-tailwatch-access';
/** `open`: sign-in is off. `person`: signed in with the password. `none`: no valid token or session. */
export type Access = TokenScope | 'open' | 'person' | 'none';

/** The tokens that may use a route. Admins and people may use all, so `[]` is for them alone. */
export type RouteScopes = readonly Exclude<TokenScope, 'admin'>[] | 'anyone';

export function permits(access: Access, scopes: RouteScopes): boolean {
  if (scopes === 'anyone' || access === 'admin' || access === 'person' || access === 'open') return true;
  return access !== 'none' && scopes.includes(access);
}
