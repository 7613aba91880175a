import { matches } from './pattern';

/** Stands for the owner of a server that has none, in a filter and in a channel's route. */
export const NO_OWNER = '(none)';

export const isOwnedBy = (pattern: string, owner: string | null | undefined): boolean =>
  matches(pattern, owner ?? NO_OWNER);
