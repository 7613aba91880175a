/** The rules of access that the dashboard's port and the gRPC port share. */
import type { IncomingHttpHeaders } from 'node:http';
import type { Runtime } from '../../lib/api/runtime';
import { RequestError } from '../../lib/model/errors';
import type { Access } from '../../lib/model/scopes';
import type { TokenCache } from '../../lib/store/access/token-cache';
import { unlessStalled } from '../../lib/store/db/health';
import { isLoopbackHostHeader } from './loopback';

export const LOCAL_ONLY =
  'sign-in is off, so Tailwatch answers only this machine, as localhost, 127.0.0.1 or [::1]. Behind a proxy, set TAILWATCH_PUBLIC_URL';

export function isLocal(headers: IncomingHttpHeaders, host = headers.host): boolean {
  const isProxied = headers['x-forwarded-for'] !== undefined || headers.forwarded !== undefined;
  return !isProxied && isLoopbackHostHeader(host);
}

/** What the request's token allows, if it has one that is known. */
export async function scopeOfToken(
  { authorization = '' }: IncomingHttpHeaders,
  tokens: TokenCache,
  { now, ping }: Pick<Runtime, 'now' | 'ping'>,
): Promise<Access | undefined> {
  const token = /^bearer +(.*)$/i.exec(authorization)?.[1];
  return (token && (await unlessStalled(tokens.scopeOf(token, now()), ping))) || undefined;
}

/** Why a request with this access is not let in. */
export function denial(access: Access, { authorization }: IncomingHttpHeaders): RequestError {
  if (access !== 'none') return new RequestError(403, `this is beyond a token whose scope is ${access}`);
  return new RequestError(
    401,
    authorization
      ? 'the token is unknown or revoked'
      : 'a token is needed, as "Authorization: Bearer …". The shim and the command read TAILWATCH_TOKEN',
  );
}
