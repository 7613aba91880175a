/** Reads a person from what the provider says in its ID token and at its UserInfo endpoint. */
import type { Person } from '../../lib/store/access/sessions';
import { field } from '../../protocol/fields';
import { oneLine, shorten } from '../../protocol/scrub';
import { type Membership, roleOf } from './roles';
import type { OidcSettings } from './settings';

const MAX_NAME_LENGTH = 100;

type Claims = Record<string, unknown>;

/** A claim's name can be a URL, with dots in it, or else a path such as `realm_access.roles`. */
function groupsIn(claims: Claims, name: string): string[] {
  const value = claims[name] ?? name.split('.').reduce<unknown>((parent, key) => field(parent, key), claims);
  return [value].flat().filter((group) => typeof group === 'string');
}

/** Some providers give the flag as text. */
const verifiedAddressIn = ({ email, email_verified: verified }: Claims): string | undefined =>
  typeof email === 'string' && (verified === true || verified === 'true') ? email : undefined;

export function personOf(
  { groupsClaim, grants }: Pick<OidcSettings, 'groupsClaim' | 'grants'>,
  token: Claims & { iss: string; sub: string },
  userInfo: Claims = {},
): Person & Membership {
  const sources = [userInfo, token];
  const membership = {
    groups: [...new Set(sources.flatMap((claims) => groupsIn(claims, groupsClaim)))],
    address: sources.map(verifiedAddressIn).find(Boolean),
  };
  const all = { ...token, ...userInfo };
  const [name = 'unnamed'] = [membership.address, all.preferred_username, all.name, token.sub].flatMap(
    (one) => (typeof one === 'string' ? oneLine(one) || [] : []),
  );
  return {
    ...membership,
    // A subject is escaped, and never tidied, so that no two become one.
    identity: `${token.iss} ${JSON.stringify(token.sub).slice(1, -1)}`,
    name: shorten(name, MAX_NAME_LENGTH),
    role: roleOf(grants, membership),
  };
}
