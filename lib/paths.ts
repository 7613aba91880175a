import path from 'node:path';
import { fileURLToPath } from 'node:url';

const here = path.dirname(fileURLToPath(import.meta.url));
// The command runs bundled, from dist/cli, and tests run the source.
const root = path.join(here, path.basename(here) === 'lib' ? '..' : '../..');

export const packagePath = (relative: string): string => path.join(root, relative);
