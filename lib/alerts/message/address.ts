import { lookup as resolve } from 'node:dns';
import { BlockList, isIP, type LookupFunction } from 'node:net';
import { urlToHttpOptions } from 'node:url';
import { z } from 'zod';

/** Clouds serve their instances' credentials at these addresses. An IPv4 entry also covers its IPv4-mapped form. */
const refused = new BlockList();
refused.addSubnet('169.254.0.0', 16);
refused.addSubnet('fe80::', 10, 'ipv6');
// 169.254.0.0/16 through NAT64, and the metadata addresses of AWS, Google and Alibaba that are not link-local.
refused.addSubnet('64:ff9b::a9fe:0', 112, 'ipv6');
refused.addAddress('fd00:ec2::254', 'ipv6');
refused.addAddress('fd20:ce::254', 'ipv6');
refused.addAddress('100.100.100.200');

/** The clouds' names for those addresses, which a proxy may know although this machine does not. */
const METADATA_NAME = /^(?:metadata(?:\.google\.internal|\.goog)?|instance-data(?:\..+\.internal)?)\.?$/i;
// Behind a proxy, this machine's DNS may never answer for an outside name.
const LOOKUP_WAIT_MS = 1_000;

export const REFUSED = 'LINK_LOCAL_REFUSED';

const refusal = (): Error => Object.assign(new Error(REFUSED), { code: REFUSED });

/** Takes an address, or a URL's host. A name is never refused here: its addresses are. */
export function isRefusedHost(host: string): boolean {
  const bare = host.replace(/^\[|\]$|%.*/g, '');
  const family = isIP(bare);
  return family !== 0 && refused.check(bare, family === 6 ? 'ipv6' : 'ipv4');
}

/** The socket connects to the very addresses that were checked, so a name cannot change in between. */
export function guardedLookup(lookUp: typeof resolve = resolve): LookupFunction {
  return (hostname, options, callback) =>
    lookUp(hostname, { ...options, all: true }, (error, addresses) => {
      if (error) callback(error, []);
      else if (addresses.some(({ address }) => isRefusedHost(address))) callback(refusal(), []);
      else if (options.all) callback(null, addresses);
      else callback(null, addresses[0]?.address ?? '', addresses[0]?.family);
    });
}

/** A proxy looks up the name itself, so this refuses what can be known here. A name that only the proxy knows passes. */
export function guardedProxying(lookUp: typeof resolve = resolve): (host: string) => Promise<void> {
  return (host) =>
    new Promise((pass, refuse) => {
      if (METADATA_NAME.test(host)) return refuse(refusal());
      setTimeout(pass, LOOKUP_WAIT_MS).unref();
      guardedLookup(lookUp)(host, {}, (error) => (error?.code === REFUSED ? refuse(error) : pass()));
    });
}

function hasDecodableUser(url: string): boolean {
  try {
    return !URL.canParse(url) || !!urlToHttpOptions(new URL(url));
  } catch {
    return false;
  }
}

/** An address that Tailwatch may send to. */
export const address = z
  .url({ protocol: /^https?$/, error: 'must be an http or https address' })
  .max(2_000)
  .refine(
    (url) => !URL.canParse(url) || !isRefusedHost(new URL(url).hostname),
    'is a link-local address, which is refused',
  )
  .refine(hasDecodableUser, 'has a % in its user or password: write it as %25');

export const urlSetting = { schema: address, label: 'URL', inputMode: 'url', required: true } as const;
