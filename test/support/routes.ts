import { readdirSync, readFileSync } from 'node:fs';
import path from 'node:path';

const APP = path.resolve(import.meta.dirname, '../../app');

function filesNamed(name) {
  return readdirSync(APP, { recursive: true })
    .filter((file) => path.basename(file) === name)
    .map((file) => ({
      source: readFileSync(path.join(APP, file), 'utf8'),
      route: `/${file.split(path.sep).slice(0, -1).join('/')}`.replaceAll('[', '{').replaceAll(']', '}'),
    }));
}

/** As the files have them: "GET /api/v1/servers/{name}". */
const IN_FILES = filesNamed('route.ts').flatMap(({ source, route }) =>
  Array.from(
    source.matchAll(/^export (?:const|(?:async )?function) (GET|POST|PUT|PATCH|DELETE)\b/gm),
    ([, method]) => `${method} ${route}`,
  ),
);

export const ROUTES = [...IN_FILES, 'POST /v1/traces'];

export const PAGES = filesNamed('page.tsx').map(({ route }) => route);
