import type { IncomingMessage, OutgoingHttpHeaders, ServerResponse } from 'node:http';
import { parseCookie, stringifySetCookie } from 'cookie';
import proxyAddress from 'proxy-addr';
import { readLimited, uploadOf } from '../../lib/ingest/upload';
import { RequestError } from '../../lib/model/errors';
import { formatAge } from '../../lib/model/format';
import { SECOND } from '../../lib/model/time';
import { SESSION_MS, type Sessions } from '../../lib/store/access/sessions';
import { SignInThrottle } from '../../lib/store/access/sign-in-throttle';
import { sendPage, signInPage } from './plain-pages';
import { redirect } from './reply';

const MAX_FORM_BYTES = 64 * 1024;
const ANY_ORIGIN = 'http://localhost';
const COOKIE = 'tailwatch';

const sessionIdOf = ({ headers }: IncomingMessage): string | undefined =>
  parseCookie(headers.cookie ?? '')[COOKIE];

// A local proxy is trusted to name the client. Otherwise everyone would share its address, and its five guesses.
const isProxy = proxyAddress.compile(['loopback', 'uniquelocal']);

/** Allows only a path of this site, or a link could lead from sign-in to a stranger's page. */
function localPath(next: string | null): string {
  const url = URL.canParse(next ?? '', ANY_ORIGIN) ? new URL(next ?? '', ANY_ORIGIN) : undefined;
  return url?.origin === ANY_ORIGIN && !url.pathname.startsWith('//') ? url.pathname + url.search : '/';
}

export class SignIn {
  readonly #throttle = new SignInThrottle();

  constructor(
    private readonly sessions: Sessions,
    private readonly publicUrl: string | undefined,
    private readonly now: () => number,
  ) {}

  async handle(request: IncomingMessage, response: ServerResponse, nonce: string): Promise<void> {
    const tooLarge = (): Error => new RequestError(413, 'the form is too large');
    const form =
      request.method === 'POST'
        ? new URLSearchParams((await readLimited(uploadOf(request), MAX_FORM_BYTES, tooLarge)).toString())
        : new URL(request.url!, ANY_ORIGIN).searchParams;
    const next = localPath(form.get('next'));
    const show = (status: number, problem?: string, headers?: OutgoingHttpHeaders): void =>
      sendPage(response, status, signInPage(nonce, next, problem), headers);
    if (request.method !== 'POST') return show(200);

    const address = proxyAddress(request, (from, hop) => hop === 0 && isProxy(from, hop));
    const seconds = Math.ceil(this.#throttle.waitMs(address, this.now()) / SECOND);
    if (seconds > 0)
      return show(429, `Too many wrong passwords. Try again in ${formatAge(seconds * SECOND)}.`, {
        'retry-after': String(seconds),
      });
    if (!this.sessions.isPassword(form.get('password') ?? '')) {
      this.#throttle.recordFailure(address, this.now());
      return show(401, 'That is not the password.');
    }
    this.#setCookie(request, response, await this.sessions.begin(this.now()), SESSION_MS);
    redirect(response, next);
  }

  async signOut(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const id = sessionIdOf(request);
    if (id) await this.sessions.end(id);
    this.#setCookie(request, response, '', 0);
    redirect(response, '/sign-in');
  }

  async isSignedIn(request: IncomingMessage): Promise<boolean> {
    const id = sessionIdOf(request);
    return id !== undefined && this.sessions.isOpen(id, this.now());
  }

  #setCookie(request: IncomingMessage, response: ServerResponse, value: string, lifetimeMs: number): void {
    const cookie = stringifySetCookie(COOKIE, value, {
      path: '/',
      maxAge: lifetimeMs / SECOND,
      httpOnly: true,
      secure: this.#isSecure(request),
      // Lax, so that a link in an alert arrives signed in.
      sameSite: 'lax',
    });
    response.setHeader('set-cookie', cookie);
  }

  /** A browser drops a secure cookie that comes over plain HTTP. */
  #isSecure({ headers }: IncomingMessage): boolean {
    return (headers.origin ?? this.publicUrl ?? '').startsWith('https:');
  }
}
