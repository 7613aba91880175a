import path from 'node:path';
import { fileURLToPath } from 'node:url';

// The command runs bundled, from dist/cli, which is as deep as this file.
const root = path.join(path.dirname(fileURLToPath(import.meta.url)), '../..');

export const packagePath = (relative: string): string => path.join(root, relative);
