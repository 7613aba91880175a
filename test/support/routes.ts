import { readdirSync } from 'node:fs';
import path from 'node:path';
import { ROUTES as TABLE } from '../../lib/api/routes';

/** "GET /api/v1/servers/{name}". */
export const nameOf = (route) => `${route.method} ${route.path}`;

/** All but what Next serves. */
export const ROUTES = [...TABLE.filter(({ serve }) => serve).map(nameOf), 'POST /v1/traces'];

export const APP_FILES = readdirSync(path.resolve(import.meta.dirname, '../../app'), { recursive: true });

/** As the files have them. */
export const PAGES = APP_FILES.filter((file) => path.basename(file) === 'page.tsx').map((file) =>
  `/${file.split(path.sep).slice(0, -1).join('/')}`.replaceAll('[', '{').replaceAll(']', '}'),
);
