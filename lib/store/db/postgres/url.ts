/** Reads `DATABASE_URL` as psql does. The driver would send each parameter that it does not know to the server, as a setting. */
import { unescape } from 'node:querystring';

/** These tune libpq, Prisma, `pg` or a provider's pooler, and none of them protects anything. */
const IGNORED = new Set([
  'client_encoding',
  'fallback_application_name',
  'load_balance_hosts',
  'sslcompression',
  'sslsni',
  'keepalives',
  'keepalives_count',
  'keepalives_idle',
  'keepalives_interval',
  'tcp_user_timeout',
  'gssdelegation',
  'gssencmode',
  'gsslib',
  'krbsrvname',
  'connection_limit',
  'pgbouncer',
  'pool_timeout',
  'socket_timeout',
  'statement_cache_size',
  'supa',
  'uselibpqcompat',
]);
const ABOUT_TLS = ['sslmode', 'ssl', 'sslrootcert', 'sslcert', 'sslkey'];

export interface ServerUrl {
  /** What the driver is given. */
  url: string;
  /** The schema for a new database's tables, if the URL names one. */
  schema: string | undefined;
  searchPath: string | undefined;
}

export function readServerUrl(given: string, env: Record<string, string | undefined>): ServerUrl {
  const [base, query = ''] = given.split(/\?(.*)/s);
  const pairs = query.split('&').flatMap((pair): [string, string][] => {
    const [key = '', value = ''] = pair.split(/=(.*)/s);
    return key ? [[unescape(key).trim(), value]] : [];
  });
  // The values stay as they were written, since the driver decodes them.
  const kept = new Map(pairs.filter(([key]) => !IGNORED.has(key.toLowerCase())));
  const take = (key: string): string | undefined => {
    const value = new URLSearchParams(`v=${kept.get(key) ?? ''}`).get('v')?.trim();
    kept.delete(key);
    return value || undefined;
  };
  if (pairs.some(([key, value]) => `${key}=${value}`.toLowerCase() === 'gssencmode=require'))
    throw new Error('DATABASE_URL has gssencmode=require, and Tailwatch has no GSSAPI: use sslmode=require');
  const [schema, searchPath] = [take('schema'), take('search_path')];
  if (kept.get('sslmode') === 'no-verify') kept.set('sslmode', 'require');
  if (!ABOUT_TLS.some((key) => kept.has(key)) && !env.PGSSLMODE && !env.PGSSL) kept.set('sslmode', 'prefer');
  return { url: `${base}?${Array.from(kept, (pair) => pair.join('=')).join('&')}`, schema, searchPath };
}
