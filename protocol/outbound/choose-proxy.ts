/** Reads HTTPS_PROXY, HTTP_PROXY and NO_PROXY. */
import { BlockList, isIP } from 'node:net';
import { unescape } from 'node:querystring';
import { parseHttpUrl } from '../endpoint.js';

type Env = Record<string, string | undefined>;

/** The credentials are only in `headers`, so that nothing that prints an address can print them. */
export interface HttpProxy {
  /** The variable that names it. */
  variable: string;
  origin: string;
  headers: Record<string, string>;
}

export const PROXY_FAILED = 'PROXY_FAILED';

/** A failure of the proxy, which says nothing about the address behind it. Its message holds no secret. */
export const proxyError = (variable: string, what: string): Error =>
  Object.assign(new Error(`the proxy in ${variable} ${what}`), { code: PROXY_FAILED });

export const proxyRefusal = ({ variable }: HttpProxy, status: number): Error =>
  proxyError(
    variable,
    `answered HTTP ${status}${status === 407 ? ': its credentials are missing or wrong' : ''}`,
  );

/** A proxy would take these for its own machine. */
const LOOPBACK = ['localhost', '127.0.0.0/8', '::1', '0.0.0.0', '::'];

const bare = (host: string): string => host.replace(/^\[|\]$|\.$/g, '');
const familyOf = (address: string): 'ipv4' | 'ipv6' => (isIP(address) === 6 ? 'ipv6' : 'ipv4');

function isInRange(host: string, range: string): boolean {
  const [address = '', bits] = range.split('/');
  const widest = isIP(address) === 6 ? 128 : 32;
  if (!isIP(address) || (bits !== undefined && !(/^\d+$/.test(bits) && Number(bits) <= widest))) return false;
  const list = new BlockList();
  list.addSubnet(address, Number(bits ?? widest), familyOf(address));
  return list.check(host, familyOf(host));
}

/** An entry is `*`, a domain with its subdomains, an address or a range of addresses. It may end in a port. */
function covers(entry: string, url: URL): boolean {
  const [, name = entry, port] = /^(\[.*\]|[^:]*):(\d+)$/.exec(entry) ?? [];
  if (port && port !== (url.port || (url.protocol === 'https:' ? '443' : '80'))) return false;
  const [host, wanted] = [bare(url.hostname), bare(name).replace(/^\*?\./, '')];
  if (wanted === '*') return true;
  return isIP(host) ? isInRange(host, wanted) : `.${host}`.endsWith(`.${wanted}`);
}

/** As in curl, the lower case wins. */
function read(env: Env, name: string): [variable: string, value: string] | undefined {
  const variable = [name, name.toUpperCase()].find((one) => env[one]?.trim());
  return variable === undefined ? undefined : [variable, env[variable]!.trim()];
}

/** The proxy for a request to `url`, if it needs one. */
export function proxyFor(url: URL, env: Env): HttpProxy | undefined {
  const setting = read(env, url.protocol === 'https:' ? 'https_proxy' : 'http_proxy');
  if (!setting) return undefined;
  const exempt =
    read(env, 'no_proxy')?.[1]
      .toLowerCase()
      .match(/[^\s,]+/g) ?? [];
  if ([...LOOPBACK, ...exempt].some((entry) => covers(entry, url))) return undefined;

  const [variable, value] = setting;
  const proxy = parseHttpUrl(value);
  // After an unescaped / or # in a password, the user's name would pass for the host.
  if (!proxy || `${proxy.pathname}${proxy.search}${proxy.hash}`.includes('@'))
    throw proxyError(variable, 'is not an http or https address');
  const credentials = Buffer.from(unescape(`${proxy.username}:${proxy.password}`)).toString('base64');
  const hasCredentials = proxy.username || proxy.password;
  return {
    variable,
    origin: proxy.origin,
    headers: hasCredentials ? { 'Proxy-Authorization': `Basic ${credentials}` } : {},
  };
}
