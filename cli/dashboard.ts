/** Requests to a running dashboard, for the commands that make them. */
import { DEFAULT_ENDPOINT, tracesUrl } from '../protocol/endpoint';

const TIMEOUT_MS = 60_000;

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

export function request(dashboard: Dashboard, path: string, init?: RequestInit): Promise<Response> {
  const url = new URL(`..${path}`, dashboard.url);
  const options = { headers: dashboard.headers, signal: AbortSignal.timeout(TIMEOUT_MS), ...init };
  return fetch(url, options).catch((cause: unknown) => {
    throw new Error(`no dashboard answers at ${url.origin}`, { cause });
  });
}
