import { hostnameOf, isLoopback } from './hosts.js';

export interface ProxySettings {
  listen: { host: string; port: number };
  upstream: URL;
  /** The names by which callers reach the proxy, in lower case and without a port. */
  allowedHosts: string[];
  preservesHost: boolean;
  maxBodyBytes: number;
  maxStreams: number;
  drainMs: number;
  /** The command that starts the server, if the proxy is to run it. */
  server?: { command: string; args: string[] };
}

const text = { type: 'string' } as const;
export const PROXY_FLAGS = {
  listen: text,
  upstream: text,
  'allow-host': { type: 'string', multiple: true },
  'preserve-host': { type: 'boolean' },
  'max-body-bytes': text,
  'max-streams': text,
  'drain-ms': text,
} as const;

// With the time that the server then gets to stop, the drain fits into the 30 s that Kubernetes allows.
const DEFAULTS = { maxBodyBytes: 16 * 1024 * 1024, maxStreams: 10_000, drainMs: 20_000 };

export const withoutBrackets = (host: string): string => host.replace(/^\[|\]$/g, '');
export const portOf = (url: URL): number => Number(url.port || (url.protocol === 'https:' ? 443 : 80));

function readListen(given = ''): ProxySettings['listen'] {
  const [, host, port] =
    /^(?:http:\/\/)?(?:(\[[\da-f:.]+\]|[\w.-]*):)?(\d{1,5})\/?$/.exec(given.trim().toLowerCase()) ?? [];
  if (port === undefined || Number(port) > 65_535)
    throw new Error('--listen must be a port, or a host and a port such as 0.0.0.0:8000');
  return { host: withoutBrackets(host || '127.0.0.1'), port: Number(port) };
}

function readUpstream(given = ''): URL {
  const address = given.includes('://') ? given.trim() : `http://${given.trim()}`;
  const url = URL.canParse(address) && !/^\d+$/.test(given.trim()) ? new URL(address) : undefined;
  if (!url || !['http:', 'https:'].includes(url.protocol))
    throw new Error("--upstream must be the server's http or https origin, such as http://127.0.0.1:8001");
  if (url.username || url.password)
    throw new Error(
      "--upstream cannot hold a user or a password: each caller's own credentials pass through",
    );
  if (url.pathname !== '/' || url.search || url.hash)
    throw new Error(`--upstream must have no path, since callers' paths pass unchanged. Give ${url.origin}`);
  return url;
}

function readAllowed(given: string): string {
  const name = hostnameOf(given.trim().replace(/^https?:\/\/|\/$/gi, ''));
  if (!name) throw new Error(`--allow-host must be a name such as mcp.example.com, not "${given}"`);
  return name;
}

export function readProxySettings(flags: {
  listen?: string;
  upstream?: string;
  'allow-host'?: string[];
  'preserve-host'?: boolean;
}): ProxySettings {
  const [listen, upstream] = [readListen(flags.listen), readUpstream(flags.upstream)];
  const target = withoutBrackets(upstream.hostname).replace(/^localhost$/, '127.0.0.1');
  const own = listen.host.replace(/^localhost$/, '127.0.0.1');
  const listensThere = own === target || (['0.0.0.0', '::'].includes(own) && isLoopback(upstream.hostname));
  if (listensThere && listen.port === portOf(upstream))
    throw new Error('--listen and --upstream are the same address: move the server to another port');
  const allowedHosts = (flags['allow-host'] ?? []).flatMap((names) => names.split(',')).map(readAllowed);
  return { ...DEFAULTS, listen, upstream, allowedHosts, preservesHost: !!flags['preserve-host'] };
}
