import { ROUTES as TABLE } from '../../lib/api/routes';

/** "GET /api/v1/servers/{name}". */
export const nameOf = (route) => `${route.method} ${route.path}`;

/** All but what Next serves. */
export const ROUTES = [...TABLE.filter(({ serve }) => serve).map(nameOf), 'POST /v1/traces'];
