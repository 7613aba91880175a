import type { ServerName } from '../../model/names';
import { exactness, matches } from '../../model/pattern';

/** The servers that a setting or a silence applies to. Both are patterns, such as `billing, crm-*`. */
export interface ServerPattern {
  server: string;
  environment: string;
}

export const matchesServer = (pattern: ServerPattern, server: ServerName): boolean =>
  matches(pattern.server, server.name) && matches(pattern.environment, server.environment);

/** Orders patterns that match the server, the least exact first. The server's name counts before its environment. */
export const byExactness =
  ({ name, environment }: ServerName) =>
  (a: ServerPattern, b: ServerPattern): number =>
    exactness(a.server, name) - exactness(b.server, name) ||
    exactness(a.environment, environment) - exactness(b.environment, environment);
