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

export const REFUSED = 'LINK_LOCAL_REFUSED';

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
      else if (addresses.some(({ address }) => isRefusedHost(address)))
        callback(Object.assign(new Error(REFUSED), { code: REFUSED }), []);
      else if (options.all) callback(null, addresses);
      else callback(null, addresses[0]?.address ?? '', addresses[0]?.family);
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
