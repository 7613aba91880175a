/**
 * Decides the `Host` that the server gets. A server that refuses foreign hosts does so against DNS rebinding, so the
 * proxy puts the server's own name only in place of one that no stranger's web page can have.
 */
import { isIPv4 } from 'node:net';

interface HostRules {
  upstream: URL;
  allowedHosts: string[];
  preservesHost: boolean;
}

/** Public DNS has none of these: an address, a single label, and the names of private networks and clusters. */
const PRIVATE_NAME = /^\[|^[^.]+$|\.(?:internal|svc|cluster\.local)$/;

export const hostnameOf = (host: string): string | undefined =>
  /^(\[[\da-f:.]+\]|[\w.-]+?)\.?(?::\d*)?$/.exec(host.toLowerCase())?.[1];

export const isLoopback = (name: string): boolean =>
  isIPv4(name) ? name.startsWith('127.') || name === '0.0.0.0' : /^\[::1\]$|(?:^|\.)localhost$/.test(name);

/** Returns nothing if the request must be refused. */
export function hostFor(
  given: string | undefined,
  { upstream, allowedHosts, preservesHost }: HostRules,
): string | undefined {
  if (given === undefined) return upstream.host;
  if (preservesHost) return given;
  const name = hostnameOf(given);
  if (name === undefined) return undefined;
  if (isLoopback(name) || allowedHosts.includes(name)) return upstream.host;
  // A server on this machine judges the name as it did before. Elsewhere, another name could lead to another site.
  if (isLoopback(upstream.hostname)) return given;
  return isIPv4(name) || PRIVATE_NAME.test(name) ? upstream.host : undefined;
}
