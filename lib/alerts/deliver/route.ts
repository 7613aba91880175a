import { matches } from '../../model/pattern';
import type { Channel } from '../settings/channel';
import type { ServerAlert } from '../state/alert';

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

export function routes(
  { environments, servers, severities }: Channel,
  { alert, server }: ServerAlert,
): boolean {
  return (
    (environments.length > 0
      ? environments.some((pattern) => matches(pattern, server.environment))
      : !isNonProduction(server.environment)) &&
    (servers.length === 0 || servers.some((pattern) => matches(pattern, server.name))) &&
    (severities.length === 0 || severities.includes(alert.severity))
  );
}
