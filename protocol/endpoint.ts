export const DEFAULT_ENDPOINT = 'http://127.0.0.1:4318';

export const TRACES_PATH = '/v1/traces';
/** A header with the sender's time in milliseconds, by which Tailwatch tells a wrong clock from spans that waited. */
export const SENT_AT_HEADER = 'tailwatch-sent-at';

export function parseHttpUrl(address: string): URL | undefined {
  const full = address.includes('://') ? address : `http://${address}`;
  const url = URL.canParse(full) ? new URL(full) : undefined;
  return url && ['http:', 'https:'].includes(url.protocol) ? url : undefined;
}

/** Where spans go, given a dashboard's address with or without its scheme and the path. */
export function tracesUrl(base: string): URL | undefined {
  const url = parseHttpUrl(base);
  if (url) url.pathname = url.pathname.replace(/(?:\/v1\/traces)?\/*$/i, '') + TRACES_PATH;
  return url;
}
