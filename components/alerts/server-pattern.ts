import type { ServerPattern } from '@/lib/alerts/state/server-pattern';

export const PATTERN_HINT = '* stands for anything';

/** Returns text such as "billing-* in production". */
export const describeServers = ({ server, environment }: ServerPattern): string =>
  `${server === '*' ? 'every server' : server}${environment === '*' ? '' : ` in ${environment}`}`;
