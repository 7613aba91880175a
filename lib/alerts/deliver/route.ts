import { matches } from '../../model/pattern';
import type { ServerAlert } from '../alert';
import type { Route } from '../settings/channel';

const REHEARSALS = new Set(
  'dev devel develop development stage staging stg test tests testing qa uat ci local localhost preview preprod sandbox nonprod'.split(
    ' ',
  ),
);

/** "staging-eu", "dev2" and "pre-prod" are; "latest" is not. */
export const isRehearsal = (environment: string): boolean =>
  environment
    .toLowerCase()
    .replace(/(pre|non)[-_ ]?prod(uction)?/, '$1prod')
    .split(/[^a-z]+/)
    .some((word) => REHEARSALS.has(word));

export function routes(
  { environments, servers, severities }: Route,
  { alert, server }: ServerAlert,
): boolean {
  return (
    (environments.length > 0
      ? environments.some((pattern) => matches(pattern, server.environment))
      : !isRehearsal(server.environment)) &&
    (servers.length === 0 || servers.some((pattern) => matches(pattern, server.name))) &&
    (severities.length === 0 || severities.includes(alert.severity))
  );
}
