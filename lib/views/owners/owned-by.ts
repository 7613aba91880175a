import { isOwnedBy } from '../../model/owners';

/** The answer with only the servers whose owner fits the pattern, if one is given. */
export const ownedBy = <Answer extends { servers: { owner: string | null }[] }>(
  pattern: string | undefined,
  answer: Answer,
): Answer =>
  pattern === undefined
    ? answer
    : { ...answer, servers: answer.servers.filter(({ owner }) => isOwnedBy(pattern, owner)) };
