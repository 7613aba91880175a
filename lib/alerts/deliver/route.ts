import type { ServerName } from '../../model/names';
import { isOwnedBy } from '../../model/owners';
import { matches } from '../../model/pattern';
import type { Severity } from '../detect/severity';

/** The alerts that a channel takes. An empty list takes all, except that of environments. */
export interface Route {
  environments: readonly string[];
  servers: readonly string[];
  owners?: readonly string[];
  severities: readonly Severity[];
}

/** An alert that stands for several servers goes wherever one of theirs would. */
export type Routed = ServerName & {
  owner?: string | null;
  standsFor?: readonly string[];
  owners?: readonly string[];
};

const NON_PRODUCTION_WORDS = new Set(
  'dev devel develop development stage staging stg test tests testing qa uat ci local localhost preview preprod sandbox nonprod'.split(
    ' ',
  ),
);

/** True for "staging-eu", "dev2" and "pre-prod", but not for "latest". */
export const isNonProduction = (environment: string): boolean =>
  environment
    .toLowerCase()
    .replace(/(pre|non)[-_ ]?prod(uction)?/, '$1prod')
    .split(/[^a-z]+/)
    .some((word) => NON_PRODUCTION_WORDS.has(word));

export const routesServer = (
  { environments, servers, owners = [] }: Omit<Route, 'severities'>,
  server: Routed,
): boolean =>
  (environments.length > 0
    ? environments.some((pattern) => matches(pattern, server.environment))
    : !isNonProduction(server.environment)) &&
  (servers.length === 0 ||
    servers.some((pattern) => (server.standsFor ?? [server.name]).some((name) => matches(pattern, name)))) &&
  (owners.length === 0 ||
    owners.some((pattern) => (server.owners ?? [server.owner]).some((owner) => isOwnedBy(pattern, owner))));

export const routes = (route: Route, server: Routed, severity: Severity): boolean =>
  routesServer(route, server) && (route.severities.length === 0 || route.severities.includes(severity));
