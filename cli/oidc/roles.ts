/** Who gets which role. An account at the provider gives none by itself. */
import { partsOf } from '../../lib/model/pattern';
import { type Role, ROLES } from '../../lib/model/scopes';

export interface Grant {
  role: Role;
  kind: 'group' | 'address' | 'domain';
  value: string;
}

/** What the provider says of a person. */
export interface Membership {
  groups: readonly string[];
  /** It is absent unless the provider has verified it. */
  address: string | undefined;
}

export const variableOf = (role: Role): string => `TAILWATCH_OIDC_${role.toUpperCase()}S`;

// Only ASCII is folded, since `toLowerCase` turns some other letters into ASCII ones, and so one address into another.
const folded = (address: string): string => address.replace(/[A-Z]/g, (letter) => letter.toLowerCase());

function grantOf(role: Role, entry: string): Grant {
  const refuse = (problem: string): never => {
    throw new Error(`${variableOf(role)}: "${entry}" ${problem}`);
  };
  const group = /^group ?: ?(.+)$/i.exec(entry)?.[1];
  if (group) return { role, kind: 'group', value: group };
  const domain = /^\*?@([^\s@*]+)$/.exec(entry)?.[1];
  if (domain) return { role, kind: 'domain', value: folded(domain) };
  if (/^[^\s@*]+@[^\s@*]+$/.test(entry)) return { role, kind: 'address', value: folded(entry) };
  if (/[@*]|^group ?:$/i.test(entry))
    refuse(
      'is no group, address or domain: write sre, ana@example.com or @example.com, with commas between several',
    );
  if (/^[\w-]+(\.[\w-]+)*\.[a-z]{2,}$/i.test(entry))
    refuse(`could be a domain or a group: write @${entry} or group:${entry}`);
  return { role, kind: 'group', value: entry };
}

export const readGrants = (env: Record<string, string | undefined>): Grant[] =>
  ROLES.flatMap((role) =>
    partsOf((env[variableOf(role)] ?? '').replace(/[\r\n]+/g, ',')).map((entry) => grantOf(role, entry)),
  );

/** The highest role that fits. A group must match in letter case, since at some providers anyone can make one. */
export function roleOf(grants: readonly Grant[], { groups, address }: Membership): Role | undefined {
  const own = address === undefined ? undefined : folded(address);
  const fits = ({ kind, value }: Grant): boolean =>
    kind === 'group'
      ? groups.includes(value)
      : value === (kind === 'address' ? own : /^[^@]+@([^@]+)$/.exec(own ?? '')?.[1]);
  return ROLES.findLast((role) => grants.some((grant) => grant.role === role && fits(grant)));
}
