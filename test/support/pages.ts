import { readdirSync } from 'node:fs';
import path from 'node:path';

export const APP_FILES = readdirSync(path.resolve(import.meta.dirname, '../../app'), { recursive: true });

/** As the files have them. */
export const PAGES = APP_FILES.filter((file) => path.basename(file) === 'page.tsx').map((file) =>
  `/${file.split(path.sep).slice(0, -1).join('/')}`.replaceAll('[', '{').replaceAll(']', '}'),
);
