import { ROLES } from '../../lib/model/scopes';
import { hashOf } from '../../lib/store/access/tokens';
import { isLoopback } from '../http/loopback';
import { type Grant, readGrants, variableOf } from './roles';

export interface OidcSettings {
  /** Without a trailing slash. */
  issuer: string;
  clientId: string;
  /** A public client has none. */
  clientSecret: string | undefined;
  /** Without them, the scopes follow from what the provider offers. */
  scopes: string[] | undefined;
  groupsClaim: string;
  grants: Grant[];
}

export const DISCOVERY_PATH = '/.well-known/openid-configuration';

/** One spelling of an issuer, however it was pasted. */
export const issuerOf = ({ origin, pathname }: URL): string =>
  origin + pathname.replace(/\/+$/, '').replace(/\/\.well-known\/openid-configuration$/, '');

export function readOidcSettings(env: Record<string, string | undefined>): OidcSettings | undefined {
  const read = (name: string): string | undefined => env[`TAILWATCH_OIDC_${name}`]?.trim() || undefined;
  const [given, clientId, clientSecret, grants] = [
    read('ISSUER'),
    read('CLIENT_ID'),
    read('CLIENT_SECRET'),
    readGrants(env),
  ];
  if (!given && !clientId && !clientSecret && grants.length === 0) return undefined;
  if (!given || !clientId)
    throw new Error(`single sign-on also needs TAILWATCH_OIDC_${given ? 'CLIENT_ID' : 'ISSUER'}`);
  const url = URL.canParse(given) ? new URL(given) : undefined;
  const isSafe = url?.protocol === 'https:' || (url?.protocol === 'http:' && isLoopback(url.hostname));
  if (!url || !isSafe || url.search || url.username)
    throw new Error(
      'TAILWATCH_OIDC_ISSUER must look like https://login.example.com. Plain http is only for loopback',
    );
  if (grants.length === 0)
    throw new Error(
      `single sign-on would let nobody in: name groups, addresses or domains in one of ${ROLES.map(variableOf).join(', ')}`,
    );
  return {
    issuer: issuerOf(url),
    clientId,
    clientSecret,
    scopes: read('SCOPES')?.split(/[\s,]+/),
    groupsClaim: read('GROUPS_CLAIM') ?? 'groups',
    grants,
  };
}

/** A fingerprint of all that decides a person's role. */
export const policyOf = ({ issuer, clientId, groupsClaim, grants }: OidcSettings): string =>
  hashOf(
    JSON.stringify([issuer, clientId, groupsClaim, grants.map((grant) => JSON.stringify(grant)).toSorted()]),
  );
