import { isIPv4 } from 'node:net';

export function isLoopback(host: string): boolean {
  return ['localhost', '::1', '[::1]'].includes(host) || (isIPv4(host) && host.startsWith('127.'));
}

/** A web page can point its own name at 127.0.0.1, but it cannot change the Host that the browser sends. */
export function isLoopbackHostHeader(header: string | undefined): boolean {
  return isLoopback((header ?? '').toLowerCase().replace(/\.?(:\d*)?$/, ''));
}
