/** Every request passes here first, so no route can be open by accident. */
import { randomBytes } from 'node:crypto';
import type { IncomingMessage, RequestListener, ServerResponse } from 'node:http';
import type { Runtime } from '../../lib/api/runtime';
import { type Actor, isPerson, LOCAL_USER, STRANGER } from '../../lib/model/actor';
import { ACCESS_HEADER, permits, PERSON_HEADER } from '../../lib/model/scopes';
import type { Sessions } from '../../lib/store/access/sessions';
import type { TokenCache } from '../../lib/store/access/token-cache';
import { asRequestError } from '../../lib/store/db/outage';
import { Provider } from '../oidc/provider';
import type { OidcSettings } from '../oidc/settings';
import { denial, holderOfToken, isLocal, LOCAL_ONLY } from './admit';
import { confine } from './confine';
import { forbiddenPage, outagePage, sendPage } from './plain-pages';
import { redirect, refuse } from './reply';
import { SIGN_IN_PATHS, SignIn } from './sign-in';
import { type Target, targetOf } from './target';

/** Serves a request that the gate has let in. */
export type Dispatch = (
  request: IncomingMessage,
  response: ServerResponse,
  target: Target,
  actor: Actor,
) => Promise<void>;

/** What checks credentials. There is none where sign-in is off. */
export interface Guard {
  sessions: Sessions;
  tokens: TokenCache;
  publicUrl: string | undefined;
  oidc: OidcSettings | undefined;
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
  const provider = guard?.oidc && new Provider(guard.oidc, now);
  const signIn = guard && new SignIn(guard.sessions, provider, guard.publicUrl, { now, report });

  async function actorOf(request: IncomingMessage): Promise<Actor> {
    if (!guard || !signIn) return LOCAL_USER;
    const token = await holderOfToken(request.headers, guard.tokens, { now, ping });
    if (token && token.access !== 'none') return token;
    // An unknown token does not rule out a session, since a proxy may add its own to a person's requests.
    return (await signIn.personOf(request)) ?? token ?? STRANGER;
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
    if (SIGN_IN_PATHS.includes(path) && !exporting)
      return signIn ? signIn.handle(request, response, path, nonce) : redirect(response, '/');
    if (path === '/sign-out' && method === 'POST' && signIn && !exporting)
      return signIn.signOut(request, response);

    const actor = await actorOf(request);
    const { access, binding } = actor;
    headers[ACCESS_HEADER] = access;
    headers[PERSON_HEADER] = isPerson(actor) ? encodeURIComponent(actor.name) : '';
    if (permits(access, target.scopes)) {
      if (binding) request.url = confine(binding, target, url);
      return dispatch(request, response, target, actor);
    }
    const { status, message } = denial(actor, target.scopes, headers);
    if (isPerson(actor) && wantsPage(request, target))
      return sendPage(response, status, forbiddenPage(nonce, target.kind === 'route' ? message : undefined));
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
