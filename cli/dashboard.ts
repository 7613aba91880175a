/** Asking a running dashboard, for the commands that do. */
import { type Destination, resolveDestination } from '../shim/src/export/destination';

const PATIENCE_MS = 60_000;

export function findDashboard(url: string | undefined, env: Record<string, string | undefined>): Destination {
  // Without the OTEL_ variables, which name a collector.
  const { TAILWATCH_ENDPOINT, TAILWATCH_TOKEN } = env;
  const destination = resolveDestination({ endpoint: url }, { TAILWATCH_ENDPOINT, TAILWATCH_TOKEN });
  if (!destination) throw new Error('--url must be an http or https address');
  return destination;
}

export function ask(dashboard: Destination, path: string, init?: RequestInit): Promise<Response> {
  const url = new URL(`..${path}`, dashboard.url);
  const options = { headers: dashboard.headers, signal: AbortSignal.timeout(PATIENCE_MS), ...init };
  return fetch(url, options).catch((cause: unknown) => {
    throw new Error(`no dashboard answers at ${url.origin}`, { cause });
  });
}
