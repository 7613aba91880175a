import type { IncomingMessage, OutgoingHttpHeaders, ServerResponse } from 'node:http';
import { parseCookie, stringifySetCookie } from 'cookie';
import proxyAddress from 'proxy-addr';
import type { Runtime } from '../../lib/api/runtime';
import { readLimited, uploadOf } from '../../lib/ingest/upload';
import type { Actor } from '../../lib/model/actor';
import { RequestError } from '../../lib/model/errors';
import { formatAge } from '../../lib/model/format';
import { MINUTE, SECOND } from '../../lib/model/time';
import type { Sessions } from '../../lib/store/access/sessions';
import { SignInThrottle } from '../../lib/store/access/sign-in-throttle';
import { shorten } from '../../protocol/scrub';
import { type Flow, newFlow, type Provider } from '../oidc/provider';
import type { Membership } from '../oidc/roles';
import { isLoopbackHostHeader } from './loopback';
import { sendPage, signInPage } from './plain-pages';
import { redirect } from './reply';

const MAX_FORM_BYTES = 64 * 1024;
const ANY_ORIGIN = 'http://localhost';
const COOKIE = 'tailwatch';
const FLOW_COOKIE = 'tailwatch-flow-';
const FLOW_MS = 15 * MINUTE;
// A browser drops a cookie of over 4 KiB.
const MAX_NEXT_LENGTH = 2_000;
const WRONG_STATE =
  'This sign-in did not begin in this browser, has been used already, or took too long: its state is unknown. Sign in again.';

const START_PATH = '/sign-in/start';
export const CALLBACK_PATH = '/sign-in/callback';
export const SIGN_IN_PATHS = ['/sign-in', START_PATH, CALLBACK_PATH];

const sessionIdOf = ({ headers }: IncomingMessage): string | undefined =>
  parseCookie(headers.cookie ?? '')[COOKIE];

// A local proxy is trusted to name the client. Otherwise everyone would share its address, and its five guesses.
const isProxy = proxyAddress.compile(['loopback', 'uniquelocal']);

/** Allows only a path of this site, or a link could lead from sign-in to a stranger's page. */
function localPath(next: string | null): string {
  const url = URL.canParse(next ?? '', ANY_ORIGIN) ? new URL(next ?? '', ANY_ORIGIN) : undefined;
  return url?.origin === ANY_ORIGIN && !url.pathname.startsWith('//') ? url.pathname + url.search : '/';
}

/** Tells a person without a role what the provider said of them, which is what an admin needs to give them one. */
function noRole({ name, groups, address }: Membership & { name: string }): string {
  const listed = groups.length > 0 ? `the groups ${shorten(groups.join(', '), 300)}` : 'no groups';
  return `${name} has no role in Tailwatch. The identity provider gave ${listed} and ${address ? 'this' : 'no'} verified address. Ask an admin for a role, and sign in again.`;
}

type Show = (status: number, problem?: string, headers?: OutgoingHttpHeaders) => void;

export class SignIn {
  readonly #throttle = new SignInThrottle();

  constructor(
    private readonly sessions: Sessions,
    private readonly provider: Provider | undefined,
    private readonly publicUrl: string | undefined,
    private readonly runtime: Pick<Runtime, 'now' | 'report'>,
  ) {}

  async handle(
    request: IncomingMessage,
    response: ServerResponse,
    path: string,
    nonce: string,
  ): Promise<void> {
    const isPassword = request.method === 'POST' && path === '/sign-in';
    const tooLarge = (): Error => new RequestError(413, 'the form is too large');
    const form = isPassword
      ? new URLSearchParams((await readLimited(uploadOf(request), MAX_FORM_BYTES, tooLarge)).toString())
      : new URL(request.url!, ANY_ORIGIN).searchParams;
    const flow = path === CALLBACK_PATH ? this.#takeFlow(request, response, form.get('state')) : undefined;
    const next = localPath(flow?.next ?? form.get('next'));
    const { provider } = this;
    const ways = {
      // The flow must begin at the address where it ends, or the browser would not bring its cookie back.
      providerLink:
        provider && `${this.publicUrl ?? ''}${START_PATH}?${new URLSearchParams({ next }).toString()}`,
      hasPassword: this.sessions.settings.password !== undefined,
    };
    const show: Show = (status, problem, headers) =>
      sendPage(response, status, signInPage(nonce, ways, next, problem), headers);

    if (isPassword && !ways.hasPassword) return show(404, 'This Tailwatch has no password.');
    if (isPassword) return this.#checkPassword(request, response, form.get('password') ?? '', next, show);
    if (path === '/sign-in' || !provider) return show(200);
    try {
      if (path === START_PATH) return await this.#leaveForProvider(request, response, provider, next);
      if (!flow) return show(400, WRONG_STATE);
      const person = await provider.identify(
        flow,
        new URL(`?${form.toString()}`, this.#redirectUri(request)),
      );
      const id = await this.sessions.beginFor(person, this.runtime.now());
      return id ? this.#admit(request, response, id, next) : show(403, noRole(person));
    } catch (error) {
      // The gate has its own page for a database that is down.
      if (!(error instanceof RequestError) || error.status === 503) throw error;
      if (error.status === 502) this.runtime.report(`single sign-on failed: ${error.message}`);
      show(error.status, error.message);
    }
  }

  async signOut(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const id = sessionIdOf(request);
    if (id) await this.sessions.end(id, this.runtime.now());
    this.#setCookie(request, response, COOKIE, '', 0);
    redirect(response, '/sign-in');
  }

  async personOf(request: IncomingMessage): Promise<Actor | undefined> {
    const id = sessionIdOf(request);
    return id === undefined ? undefined : this.sessions.find(id, this.runtime.now());
  }

  async #checkPassword(
    request: IncomingMessage,
    response: ServerResponse,
    password: string,
    next: string,
    show: Show,
  ): Promise<void> {
    const now = this.runtime.now();
    const address = proxyAddress(request, (from, hop) => hop === 0 && isProxy(from, hop));
    const seconds = Math.ceil(this.#throttle.waitMs(address, now) / SECOND);
    if (seconds > 0)
      return show(429, `Too many wrong passwords. Try again in ${formatAge(seconds * SECOND)}.`, {
        'retry-after': String(seconds),
      });
    if (!this.sessions.isPassword(password)) {
      this.#throttle.recordFailure(address, now);
      return show(401, 'That is not the password.');
    }
    this.#admit(request, response, await this.sessions.beginWithPassword(now), next);
  }

  #admit(request: IncomingMessage, response: ServerResponse, id: string, next: string): void {
    this.#setCookie(request, response, COOKIE, id, this.sessions.settings.sessionMs);
    redirect(response, next);
  }

  /** Each flow has a cookie of its own, so any replica can end it, and several tabs can sign in at once. */
  async #leaveForProvider(
    request: IncomingMessage,
    response: ServerResponse,
    provider: Provider,
    next: string,
  ): Promise<void> {
    const flow = newFlow();
    const url = await provider.urlFor(flow, this.#redirectUri(request));
    const kept = [flow.nonce, flow.verifier, encodeURIComponent(next).length > MAX_NEXT_LENGTH ? '/' : next];
    this.#setCookie(request, response, FLOW_COOKIE + flow.state, kept.join(' '), FLOW_MS, CALLBACK_PATH);
    redirect(response, url);
  }

  /** The flow that this browser began with this state. It can be taken once. */
  #takeFlow(
    request: IncomingMessage,
    response: ServerResponse,
    state: string | null,
  ): (Flow & { next: string }) | undefined {
    if (!state || !/^[\w-]+$/.test(state)) return undefined;
    const [nonce, verifier, next] =
      parseCookie(request.headers.cookie ?? '')[FLOW_COOKIE + state]?.split(' ') ?? [];
    if (!nonce || !verifier || !next) return undefined;
    this.#setCookie(request, response, FLOW_COOKIE + state, '', 0, CALLBACK_PATH);
    return { state, nonce, verifier, next };
  }

  #redirectUri({ headers: { host } }: IncomingMessage): string {
    if (!this.publicUrl && !isLoopbackHostHeader(host))
      throw new RequestError(400, 'At this address, single sign-on needs TAILWATCH_PUBLIC_URL.');
    return (this.publicUrl ?? `http://${host}`) + CALLBACK_PATH;
  }

  #setCookie(
    request: IncomingMessage,
    response: ServerResponse,
    name: string,
    value: string,
    lifetimeMs: number,
    path = '/',
  ): void {
    const cookie = stringifySetCookie(name, value, {
      path,
      maxAge: Math.ceil(lifetimeMs / SECOND),
      httpOnly: true,
      secure: this.#isSecure(request),
      // Lax, so that a link in an alert arrives signed in.
      sameSite: 'lax',
    });
    response.appendHeader('set-cookie', cookie);
  }

  /** A browser drops a secure cookie that comes over plain HTTP. */
  #isSecure({ headers }: IncomingMessage): boolean {
    return (headers.origin ?? this.publicUrl ?? '').startsWith('https:');
  }
}
