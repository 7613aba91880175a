/** Every request passes here first, so no route can be open by accident. */
import { randomBytes } from 'node:crypto';
import type { IncomingMessage, RequestListener, ServerResponse } from 'node:http';
import type { Runtime } from '../../lib/api/runtime';
import { type Access, ACCESS_HEADER, permits } from '../../lib/model/scopes';
import type { Sessions } from '../../lib/store/access/sessions';
import type { TokenCache } from '../../lib/store/access/token-cache';
import { asRequestError } from '../../lib/store/db/outage';
import { denial, isLocal, LOCAL_ONLY, scopeOfToken } from './admit';
import { outagePage, sendPage } from './plain-pages';
import { redirect, refuse } from './reply';
import { SignIn } from './sign-in';
import { type Target, targetOf } from './target';

/** Serves a request that the gate has let in. */
export type Dispatch = (
  request: IncomingMessage,
  response: ServerResponse,
  target: Target,
  access: Access,
) => Promise<void>;

/** What checks credentials. There is none where sign-in is off. */
export interface Guard {
  sessions: Sessions;
  tokens: TokenCache;
  publicUrl: string | undefined;
}

/** Returns the policy's nonce. The policy is set on the request too, where Next looks for the nonce. */
function setSecurityHeaders(request: IncomingMessage, response: ServerResponse, dev: boolean): string {
  const nonce = randomBytes(16).toString('base64');
  const policy = [
    "default-src 'self'",
    `script-src 'self' 'nonce-${nonce}'${dev ? " 'unsafe-eval'" : ''}`,
    `style-src 'self' ${dev ? "'unsafe-inline'" : `'nonce-${nonce}'`}`,
    "style-src-attr 'unsafe-inline'",
    "img-src 'self' data:",
    "object-src 'none'",
    "base-uri 'none'",
    "form-action 'self'",
    "frame-ancestors 'none'",
  ].join('; ');
  request.headers['content-security-policy'] = policy;
  response.setHeader('content-security-policy', policy).setHeader('referrer-policy', 'same-origin');
  return nonce;
}

/** A page of another site can make a browser send a form here, but cannot hide where it is from. */
function isFromOtherSite(
  { headers: { origin, host } }: IncomingMessage,
  publicUrl: string | undefined,
): boolean {
  if (origin === undefined || origin === publicUrl) return false;
  return !URL.canParse(origin) || new URL(origin).host !== host?.toLowerCase();
}

const wantsPage = ({ headers }: IncomingMessage, { kind, path }: Target): boolean =>
  kind !== 'export' && !path.startsWith('/api/') && headers.accept?.includes('text/html') === true;

export function gate(
  { now, ping, report }: Pick<Runtime, 'now' | 'ping' | 'report'>,
  guard: Guard | undefined,
  dev: boolean,
  dispatch: Dispatch,
): RequestListener {
  const signIn = guard && new SignIn(guard.sessions, guard.publicUrl, now);

  async function accessOf(request: IncomingMessage): Promise<Access> {
    if (!guard || !signIn) return 'open';
    const scope = await scopeOfToken(request.headers, guard.tokens, { now, ping });
    // An unknown token does not rule out a session, since a proxy may add its own to a person's requests.
    return scope || ((await signIn.isSignedIn(request)) ? 'person' : 'none');
  }

  async function pass(
    request: IncomingMessage,
    response: ServerResponse,
    target: Target,
    nonce: string,
  ): Promise<void> {
    const { method = '', url = '', headers } = request;
    const { path } = target;
    const exporting = target.kind === 'export';
    if (!guard && !isLocal(headers)) return refuse(response, 403, LOCAL_ONLY);
    if (method !== 'GET' && method !== 'HEAD' && isFromOtherSite(request, guard?.publicUrl))
      return refuse(response, 403, "changes are taken only from Tailwatch's own pages");
    if (path === '/sign-in' && !exporting)
      return signIn ? signIn.handle(request, response, nonce) : redirect(response, '/');
    if (path === '/sign-out' && method === 'POST' && signIn && !exporting)
      return signIn.signOut(request, response);

    const access = await accessOf(request);
    headers[ACCESS_HEADER] = access;
    if (permits(access, target.scopes)) return dispatch(request, response, target, access);
    const { status, message } = denial(access, headers);
    if (access !== 'none') return refuse(response, status, message);
    if (method === 'GET' && wantsPage(request, target))
      return redirect(response, `/sign-in?${new URLSearchParams({ next: url }).toString()}`);
    refuse(response, status, message, { 'www-authenticate': 'Bearer realm="Tailwatch"' });
  }

  return (request, response) => {
    const target = targetOf(request, dev);
    const nonce = target.kind === 'export' ? '' : setSecurityHeaders(request, response, dev);
    pass(request, response, target, nonce).catch((error: unknown) => {
      if (response.headersSent || request.errored) return void response.destroy();
      const { status, message } = asRequestError(error, report);
      if (status !== 503 || !wantsPage(request, target)) return refuse(response, status, message);
      const reloads = request.method === 'GET';
      sendPage(response, status, outagePage(nonce, reloads), reloads ? { refresh: '3' } : {});
    });
  };
}
