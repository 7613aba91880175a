import type { Reach } from '@/lib/alerts/rules';

/** "billing-* in production" */
export const describeReach = ({ server, environment }: Reach): string =>
  `${server === '*' ? 'every server' : server}${environment === '*' ? '' : ` in ${environment}`}`;
