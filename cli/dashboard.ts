/** Requests to a running dashboard, for the commands that make them. */
import { once } from 'node:events';
import http, { type IncomingHttpHeaders, type IncomingMessage } from 'node:http';
import https from 'node:https';
import { text } from 'node:stream/consumers';
import { DEFAULT_ENDPOINT, tracesUrl } from '../protocol/endpoint';
import { Agents } from '../protocol/outbound/agents';
import { proxyFor, proxyRefusal } from '../protocol/outbound/choose-proxy';

const TIMEOUT_MS = 60_000;
const MAX_REDIRECTS = 5;

interface Dashboard {
  url: URL;
  headers: Record<string, string>;
}

export function findDashboard(given: string | undefined, env: Record<string, string | undefined>): Dashboard {
  const url = tracesUrl(given?.trim() || env.TAILWATCH_ENDPOINT?.trim() || DEFAULT_ENDPOINT);
  if (!url) throw new Error('--url must be an http or https address');
  const token = env.TAILWATCH_TOKEN?.trim();
  return {
    url,
    headers: { 'content-type': 'application/json', ...(token && { authorization: `Bearer ${token}` }) },
  };
}

interface Outgoing {
  method?: string;
  headers?: Record<string, string>;
  body?: string;
  redirect?: 'manual';
}

interface Answer {
  status: number;
  headers: IncomingHttpHeaders;
  text: string;
}

const agents = new Agents();

export async function requestOnce(
  url: URL,
  { method, headers, body }: Outgoing,
  signal: AbortSignal,
): Promise<Answer> {
  const proxy = proxyFor(url, process.env);
  const outgoing = (url.protocol === 'https:' ? https : http).request(url, {
    method,
    headers,
    signal,
    agent: agents.for(url, proxy),
  });
  const [response] = (await once(outgoing.on('error', () => {}).end(body), 'response')) as [IncomingMessage];
  const answer = { status: response.statusCode ?? 0, headers: response.headers, text: await text(response) };
  if (proxy && answer.status === 407) throw proxyRefusal(proxy, answer.status);
  return answer;
}

/** Follows redirects as `fetch` does, which on Node 20 cannot use a proxy. Credentials stay within their origin. */
async function follow(url: URL, outgoing: Outgoing, signal: AbortSignal, left: number): Promise<Answer> {
  const answer = await requestOnce(url, outgoing, signal);
  const { location } = answer.headers;
  const followed = outgoing.method ? [307, 308] : [301, 302, 303, 307, 308];
  if (!location || !followed.includes(answer.status) || outgoing.redirect || left === 0) return answer;
  const next = new URL(location, url);
  const { authorization: _token, cookie: _session, ...others } = outgoing.headers ?? {};
  return follow(
    next,
    next.origin === url.origin ? outgoing : { ...outgoing, headers: others },
    signal,
    left - 1,
  );
}

export function request(dashboard: Dashboard, path: string, init?: Outgoing): Promise<Answer> {
  const url = new URL(`..${path}`, dashboard.url);
  const outgoing = { headers: dashboard.headers, ...init };
  return follow(url, outgoing, AbortSignal.timeout(TIMEOUT_MS), MAX_REDIRECTS).catch((cause: unknown) => {
    throw new Error(`no dashboard answers at ${url.origin}`, { cause });
  });
}
