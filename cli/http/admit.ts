/** The rules of access that the dashboard's port and the gRPC port share. */
import type { IncomingHttpHeaders } from 'node:http';
import type { Runtime } from '../../lib/api/runtime';
import { type Actor, isPerson } from '../../lib/model/actor';
import { isBound } from '../../lib/model/binding';
import { pick } from '../../lib/model/collections';
import { RequestError } from '../../lib/model/errors';
import { permits, ROLES, type RouteScopes } from '../../lib/model/scopes';
import type { TokenCache } from '../../lib/store/access/token-cache';
import { hasExpired } from '../../lib/store/access/tokens';
import { unlessStalled } from '../../lib/store/db/health';
import { isLoopbackHostHeader } from './loopback';

export const LOCAL_ONLY =
  'sign-in is off, so Tailwatch answers only this machine, as localhost, 127.0.0.1 or [::1]. Behind a proxy, set TAILWATCH_PUBLIC_URL';

export function isLocal(headers: IncomingHttpHeaders, host = headers.host): boolean {
  const isProxied = headers['x-forwarded-for'] !== undefined || headers.forwarded !== undefined;
  return !isProxied && isLoopbackHostHeader(host);
}

/** The request's token, if it has one that is known. With an expired one, it has no access. */
export async function holderOfToken(
  { authorization = '' }: IncomingHttpHeaders,
  tokens: TokenCache,
  { now, ping }: Pick<Runtime, 'now' | 'ping'>,
): Promise<Actor | undefined> {
  const given = /^bearer +(.*)$/i.exec(authorization)?.[1];
  const token = given && (await unlessStalled(tokens.find(given, now()), ping));
  if (!token) return undefined;
  return {
    kind: 'token',
    name: `token ${token.name}`,
    identity: token.id,
    access: hasExpired(token, now()) ? 'none' : token.scope,
    binding: isBound(token) ? pick(token, 'servers', 'environment') : undefined,
  };
}

/** Why the actor is not let in to a route with these scopes. */
export function denial(
  actor: Actor,
  scopes: RouteScopes,
  { authorization }: IncomingHttpHeaders,
): RequestError {
  const { access, kind } = actor;
  if (isPerson(actor)) {
    const needed = ROLES.find((role) => permits(role, scopes));
    return new RequestError(403, `this takes the role ${needed}, and yours is ${access}`);
  }
  if (access !== 'none') return new RequestError(403, `this is beyond a token whose scope is ${access}`);
  if (kind === 'token') return new RequestError(401, 'the token has expired');
  return new RequestError(
    401,
    authorization
      ? 'the token is unknown or revoked'
      : 'a token is needed, as "Authorization: Bearer …". The shim and the command read TAILWATCH_TOKEN',
  );
}
