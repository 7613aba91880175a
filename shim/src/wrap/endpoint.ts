/** The address that `--url` names, with the user's headers and the redirects that are safe to follow. */
import { proxyFor } from '../../../protocol/outbound/choose-proxy.js';
import { scrub } from '../../../protocol/scrub.js';
import { withoutUndefined } from '../collections.js';
import { HttpClient } from '../http-client.js';
import { version } from '../process-wide.js';
import { warnOnce } from '../warn.js';
import { ACCEPTED_ENCODINGS, HttpResponse } from './response.js';

export type HeaderValues = Record<string, string | undefined>;
type Method = 'GET' | 'POST' | 'DELETE';

const MAX_REDIRECTS = 5;
const MOVED = [301, 307, 308];
// These statuses may mean that the request has run, and that its result is elsewhere.
const SEE_OTHER = [302, 303];

const client = new HttpClient({
  // This closes only idle connections. Many servers do so after 5 s, and a call that is sent just then is lost.
  timeout: 4_000,
});

export class RedirectError extends Error {}

export class Endpoint {
  constructor(
    private readonly url: URL,
    private readonly userHeaders: Headers,
  ) {}

  /** An address that the server has named. It gets the user's headers, so it must have the same origin. */
  at(address: string): Endpoint {
    const url = URL.canParse(address, this.url.href) ? new URL(address, this.url) : undefined;
    if (url?.origin !== this.url.origin || url.username || url.password)
      throw new Error(
        'The server wants its messages at another origin, which must not get them or their headers unasked',
      );
    return new Endpoint(url, this.userHeaders);
  }

  async send(method: Method, own: HeaderValues, signal: AbortSignal, body?: Buffer): Promise<HttpResponse> {
    const headers = {
      'user-agent': `tailwatch-mcp/${version}`,
      ...Object.fromEntries(this.userHeaders),
      accept: 'application/json, text/event-stream',
      'accept-encoding': ACCEPTED_ENCODINGS,
      ...(body && { 'content-type': 'application/json' }),
      ...withoutUndefined(own),
    };
    for (let url = this.url, redirects = 0; ; redirects++) {
      const proxy = proxyFor(url, process.env);
      const response = new HttpResponse(await client.request(url, { method, headers, signal, body, proxy }));
      const { status } = response;
      if (!MOVED.includes(status) && !SEE_OTHER.includes(status)) return response;
      response.discard();
      if (redirects === MAX_REDIRECTS)
        throw new RedirectError(`The server redirected more than ${MAX_REDIRECTS} times in a row`);
      url = redirectTarget(url, method, status, response.header('location'));
    }
  }
}

function redirectTarget(from: URL, method: Method, status: number, location: string | undefined): URL {
  const redirected = `The server redirected (HTTP ${status})`;
  if (!location || !URL.canParse(location, from.href))
    throw new RedirectError(`${redirected} but gave no valid address`);
  const to = new URL(location, from);
  const obstacle =
    to.origin !== from.origin
      ? `to another origin, ${to.protocol}//${to.host}, which must not get the request or its headers unasked`
      : to.username || to.password
        ? 'to an address that holds a user or a password'
        : SEE_OTHER.includes(status) && method !== 'GET'
          ? `in a way that would turn the ${method} into a GET`
          : undefined;
  if (!obstacle) return to;
  // A path can hold a key, so it stays out of the error, which reaches the model and the dashboard.
  warnOnce('redirect', `a redirect to ${scrub(`${to.protocol}//${to.host}${to.pathname}`)} was not followed`);
  throw new RedirectError(`${redirected} ${obstacle}. If that is the server, give its address to --url`);
}
