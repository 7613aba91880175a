import { formatCount, formatDuration, plural } from '../../model/format';
import { NOT_REPORTED } from '../../model/names';
import type { Hurt } from './hurt';

export const clientInWords = (client: string): string =>
  client === NOT_REPORTED ? 'callers that give no name' : client;

/** "12 of 40 calls, 2 min of waiting" */
export const harmInWords = ({ bad, calls, waitedMs }: Hurt['clients'][number]): string =>
  `${formatCount(bad)} of ${plural(calls, 'call')}, ${formatDuration(waitedMs)} of waiting`;

export const othersHurt = ({ clients, count }: Hurt): string =>
  count > clients.length ? `, and ${plural(count - clients.length, 'other client')}` : '';

export const hurtInWords = (hurt: Hurt | undefined): string | undefined =>
  hurt?.count
    ? `It hurt ${hurt.clients.map((one) => `${clientInWords(one.client)} (${harmInWords(one)})`).join(', ')}${othersHurt(hurt)}`
    : undefined;
