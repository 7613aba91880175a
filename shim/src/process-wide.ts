import { AsyncLocalStorage } from 'node:async_hooks';
import manifest from '../package.json' with { type: 'json' };

export const version: string = manifest.version;

/** State that the ESM and CommonJS builds, and a bundler's copies of either, must share. Each version has its own, since its shape can change. */
export const processWide = <T>(name: string, create: () => T): T =>
  ((globalThis as Record<symbol, unknown>)[Symbol.for(`tailwatch-mcp@${version}/${name}`)] ??= create()) as T;

/** Starts background work that must not inherit the async context of whichever request came first. */
export const outsideRequests: (work: () => void) => void = AsyncLocalStorage.snapshot();
