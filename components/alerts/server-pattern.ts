import type { ServerPattern } from '@/lib/alerts/state/server-pattern';
import { oneLine } from '@/protocol/scrub';

export const PATTERN_HINT = 'Such as billing, crm-*';

/** Returns text such as "billing-* in production". */
export const describeServers = ({ server, environment }: ServerPattern): string =>
  `${server === '*' ? 'every server' : server}${environment === '*' ? '' : ` in ${environment}`}`;

/** The patterns in a form's values, as the API will read them. */
export const patternIn = ({ server = '', environment = '' }: Partial<ServerPattern>): ServerPattern => ({
  server: oneLine(server) || '*',
  environment: oneLine(environment) || '*',
});
