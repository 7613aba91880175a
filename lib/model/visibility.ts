/** The kinds of failure that a producer's spans may be unable to show. Such a failure looks like a success, or is missing. */
import { formatCount, plural } from './format';

export const FAILURE_KINDS = ['timeouts', 'toolErrors', 'rpcErrors'] as const;
export type FailureKind = (typeof FAILURE_KINDS)[number];

/** A set of kinds, as the sum of their bits in `BLIND_TO`. */
export type BlindSpots = number;
/** These values are stored. */
export const BLIND_TO: Record<FailureKind, BlindSpots> = { timeouts: 1, toolErrors: 2, rpcErrors: 4 };
export const blindSpotsFor = (kinds: readonly FailureKind[]): BlindSpots =>
  kinds.reduce((spots, kind) => spots | BLIND_TO[kind], 0);
export const BLIND_TO_ALL = blindSpotsFor(FAILURE_KINDS);

/** For each kind, how many calls could have failed in that way unseen. */
export type NotVisible = Record<FailureKind, number>;

const WORDS: Record<FailureKind, string> = {
  timeouts: 'timeouts',
  toolErrors: 'isError results',
  rpcErrors: 'JSON-RPC errors',
};
const LIST = new Intl.ListFormat('en-GB');

export const kindsIn = (notVisible: NotVisible): FailureKind[] =>
  FAILURE_KINDS.filter((kind) => notVisible[kind] > 0);

/** "timeouts and isError results" */
export const nameKinds = (kinds: readonly FailureKind[]): string =>
  LIST.format(kinds.map((kind) => WORDS[kind]));

/** "timeouts are not visible in 12 of 20 calls", or nothing if all can be seen. `attempts` counts the calls that ran. */
export function describeNotVisible(notVisible: NotVisible, attempts: number): string | undefined {
  const kinds = kindsIn(notVisible);
  const clauses = Array.from(new Set(kinds.map((kind) => notVisible[kind])), (calls) => {
    const part = calls < attempts ? ` in ${formatCount(calls)} of ${plural(attempts, 'call')}` : '';
    return `${nameKinds(kinds.filter((kind) => notVisible[kind] === calls))} are not visible${part}`;
  });
  return clauses.join('; ') || undefined;
}
