import { version } from './version.js';

const holder = globalThis as Record<symbol, unknown>;

/** State that the ESM and CommonJS builds, and a bundler's copies of either, must share. */
export function processWide<T>(name: string, create: () => T): T {
  return (holder[Symbol.for(`tailwatch-mcp@${version}/${name}`)] ??= create()) as T;
}
