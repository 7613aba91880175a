export const SCOPES = ['ingest', 'read', 'admin'] as const;
export type TokenScope = (typeof SCOPES)[number];

/** What a person may do. Each role includes those before it. */
export const ROLES = ['viewer', 'responder', 'admin'] as const;
export type Role = (typeof ROLES)[number];

/** The headers in which the gate tells pages a request's access, and its person. It overwrites whatever the client sent. */
export const ACCESS_HEADER = 'x-tailwatch-access';
export const PERSON_HEADER = 'x-tailwatch-person';
/** A token's scope or a person's role. `open`: sign-in is off. `none`: no valid token or session. */
export type Access = TokenScope | Role | 'open' | 'none';

/** Who may use a route beside admins, so `[]` is for them alone. `read` includes viewers and responders. */
export type RouteScopes = readonly ('ingest' | 'read' | 'responder')[] | 'anyone';

export function permits(access: Access, scopes: RouteScopes): boolean {
  if (scopes === 'anyone' || access === 'admin' || access === 'open') return true;
  const mayRead = access === 'viewer' || access === 'responder';
  return scopes.some((scope) => scope === access || (scope === 'read' && mayRead));
}
