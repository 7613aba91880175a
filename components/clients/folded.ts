import { plural } from '@/lib/model/format';
import { LIMITS } from '@/lib/model/limits';
import { OTHER } from '@/lib/model/names';

export const foldedInWords = (calls: number): string =>
  `A server knows ${LIMITS.clientsPerServer} clients by name in a week. The rest, with ${plural(calls, 'call')}, are folded into ${OTHER}, so a client’s figures can count fewer calls than their links list. Look for a session id in a client’s name.`;
