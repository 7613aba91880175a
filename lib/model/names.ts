import { oneLine } from '../../protocol/scrub';
import { LIMITS } from './limits';
import { memoize } from './memoize';

export const DEFAULT_ENVIRONMENT = 'default';
/** Tools and methods that callers invented, or that are past a limit, are counted under this name. */
export const OTHER = '(other)';
/** In a filter, this stands for a client, version or instance that a call does not name. */
export const NOT_REPORTED = '(not reported)';

/** A name as it is stored and looked up, or `undefined` if it is too long to be one. */
export const cleanName = memoize((text): string | undefined => {
  if (text.length > 4 * LIMITS.nameLength) return undefined;
  const name = oneLine(text).normalize();
  if (name.length > LIMITS.nameLength) return undefined;
  // No URL can hold these as a path segment.
  return name === '.' || name === '..' ? `(${name})` : name;
});

export const cleanEnvironment = memoize((text): string | undefined => {
  const name = cleanName(text.toLowerCase());
  return name === '' ? DEFAULT_ENVIRONMENT : name;
});

const UNNAMED = 'unnamed, called by ';

/** Names the server of a call that only its caller reported, without saying whom it called. */
export const unnamedServer = (caller: string | null): string => UNNAMED + (caller ?? 'an unknown client');
export const isUnnamed = (server: string): boolean => server.startsWith(UNNAMED);
export const callerOfUnnamed = (server: string): string | undefined =>
  isUnnamed(server) ? server.slice(UNNAMED.length) : undefined;

export interface ServerName {
  name: string;
  environment: string;
}
