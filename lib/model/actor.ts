import type { Binding } from './binding';
import type { Access } from './scopes';

/** `person` came through single sign-on, `local` while sign-in was off, and `file` is the configuration file. */
export const ACTOR_KINDS = ['person', 'password', 'token', 'local', 'file'] as const;

/** Whoever sends a request, or makes a change. */
export interface Actor {
  kind: (typeof ACTOR_KINDS)[number];
  /** For people to read. Two actors can have the same name. */
  name: string;
  /** What tells actors apart: a person's issuer and subject, or a token's id. */
  identity: string | null;
  access: Access;
  /** The servers that a token is limited to. */
  binding?: Binding;
}

export const LOCAL_USER: Actor = { kind: 'local', name: 'this machine', identity: null, access: 'open' };
export const STRANGER: Actor = { kind: 'local', name: 'a stranger', identity: null, access: 'none' };

export const isPerson = ({ kind }: Actor): boolean => kind === 'person' || kind === 'password';

/** The name that stands beside an acknowledgement, a silence or a note. While sign-in is off, there is nobody to tell apart. */
export const authorOf = ({ kind, name }: Actor): string | null => (kind === 'local' ? null : name);

/** " by ana@example.com", or nothing. */
export const byWhom = (author: string | null | undefined): string => (author ? ` by ${author}` : '');
