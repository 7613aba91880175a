import type { ServerName } from '../../model/names';
import { matches } from '../../model/pattern';

/** The servers that a setting or a silence applies to. In both patterns, `*` stands for anything. */
export interface ServerPattern {
  server: string;
  environment: string;
}

export const matchesServer = (pattern: ServerPattern, server: ServerName): boolean =>
  matches(pattern.server, server.name) && matches(pattern.environment, server.environment);
