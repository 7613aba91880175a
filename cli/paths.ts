import { fileURLToPath } from 'node:url';

/** A path in the package. This file runs bundled, from dist/cli. */
export const packagePath = (relative: string): string =>
  fileURLToPath(new URL(`../../${relative}`, import.meta.url));
