import { parseArgs } from 'node:util';
import envPaths from 'env-paths';
import { DAY, HOUR } from '../lib/model/time';
import { isLoopback } from './http/loopback';
import { type OidcSettings, readOidcSettings } from './oidc/settings';

export const USAGE = `Usage: tailwatch [demo | check] [--port 4318] [--grpc-port 4317] [--host 127.0.0.1] [--data DIR] [--config FILE]
       tailwatch advise [--url URL] [--server NAME] [--environment E] [--json] [--check]
       tailwatch token --name NAME --scope ingest|read|admin [--servers PATTERN] [--environment E] [--days N] [--url URL]
       tailwatch export|import [FILE] [--data DIR]

Serves the dashboard and an OTLP/HTTP receiver on one port, and receives OTLP/gRPC on another.

  demo         The same, on throwaway data, with a live example fleet
  check        Checks the alert configuration, and prints it without its secrets
  --port       The port; 0 takes a free one
  --grpc-port  The port for gRPC, or off (default: TAILWATCH_GRPC_PORT, else 4317; a free one in the demo and with --port 0)
  --host       The address to listen on. Any but loopback turns sign-in on
  --data       Where the embedded database lives (default: ${defaultDataDirectory()})
  --config     A YAML file of rules, channels and servers, reloaded when it changes (default: TAILWATCH_CONFIG)
  --version    Prints the version

  advise       Prints the timeout advice of a running dashboard
  --url        The dashboard (default: TAILWATCH_ENDPOINT, else http://127.0.0.1:4318)
  --check      Exits with 1 if a limit in force cuts good calls, and with 2 if it cannot tell

  token        Prints a new token of a running dashboard, given TAILWATCH_ADMIN_PASSWORD or an admin's TAILWATCH_TOKEN
  --servers    With --environment, binds it to these servers. With --days, it expires
  export       Writes a backup to FILE, or to a pipe
  import       Reads one into an empty database

DATABASE_URL              A Postgres server, in place of the embedded database
TAILWATCH_PUBLIC_URL      The address that links use. It turns sign-in on
TAILWATCH_ADMIN_PASSWORD  The password for sign-in
TAILWATCH_OIDC_ISSUER     Single sign-on, with TAILWATCH_OIDC_CLIENT_ID and _CLIENT_SECRET. Name who gets
                          in with TAILWATCH_OIDC_ADMINS, _RESPONDERS and _VIEWERS
TAILWATCH_RETENTION       How long single calls are kept: 7d until it is set, and then as last set
TAILWATCH_DISK_SIZE       The room that the database has, such as 100GB, for the status page's forecast
TAILWATCH_LOG_LEVEL       error, warn (the default) or info`;

export type Storage = { kind: 'embedded'; directory: string } | { kind: 'server'; url: string };

export interface Address {
  host: string;
  port: number;
  grpcPort: number | 'off';
  /** Absent while sign-in is off. */
  signIn?: { password?: string; oidc?: OidcSettings; publicUrl: string | undefined; sessionMs: number };
}

export type Command =
  | { name: 'help' | 'version' }
  | { name: 'advise' | 'token'; args: string[] }
  | { name: 'export' | 'import'; storage: Storage; file: string | undefined }
  | ({ configFile: string | undefined } & (
      | { name: 'check' }
      | { name: 'demo'; address: Address }
      | { name: 'serve'; address: Address; storage: Storage }
    ));

type Env = Record<string, string | undefined>;

const MIN_PASSWORD_LENGTH = 8;
// A role is renewed only at sign-in, so a session with one lasts no longer than a shift.
const SESSION_MS = { oidc: 12 * HOUR, password: 30 * DAY };
const GRPC_PORT = 4317;

function defaultDataDirectory(): string {
  return envPaths('tailwatch', { suffix: '' }).data;
}

function publicUrlOf(env: Env): string | undefined {
  const given = env.TAILWATCH_PUBLIC_URL?.trim();
  if (!given) return undefined;
  const url = /^https?:\/\//i.test(given) && URL.canParse(given) ? new URL(given) : undefined;
  if (!url || url.href.replace(/\/+$/, '') !== url.origin)
    throw new Error('TAILWATCH_PUBLIC_URL must look like https://tailwatch.example.com, with no path');
  return url.origin;
}

function sessionMsOf(env: Env, usual: number): number {
  const given = env.TAILWATCH_SESSION_HOURS?.trim();
  if (!given) return usual;
  const ms = Math.round(Number(given.replace(/ ?h$/i, '')) * HOUR);
  if (!(ms > 0 && ms <= SESSION_MS.password))
    throw new Error(`TAILWATCH_SESSION_HOURS must be a number of hours, up to ${SESSION_MS.password / HOUR}`);
  return ms;
}

function signInOf(host: string, env: Env): Address['signIn'] {
  const publicUrl = publicUrlOf(env);
  const password = env.TAILWATCH_ADMIN_PASSWORD?.trim() || undefined;
  const oidc = readOidcSettings(env);
  if (!password && !oidc && !publicUrl && isLoopback(host)) return undefined;
  if (oidc && !publicUrl && !isLoopback(host))
    throw new Error(
      'single sign-on needs TAILWATCH_PUBLIC_URL, the address to which the provider sends people back',
    );
  if (!password && !oidc)
    throw new Error(
      `${publicUrl ? 'TAILWATCH_PUBLIC_URL' : `--host ${host}`} turns sign-in on, and there is no default password: set TAILWATCH_ADMIN_PASSWORD, or TAILWATCH_OIDC_ISSUER for single sign-on`,
    );
  if (password && password.length < MIN_PASSWORD_LENGTH)
    throw new Error(`TAILWATCH_ADMIN_PASSWORD must have at least ${MIN_PASSWORD_LENGTH} characters`);
  return { password, oidc, publicUrl, sessionMs: sessionMsOf(env, SESSION_MS[oidc ? 'oidc' : 'password']) };
}

function portOf(setting: string, given: string, orElse = ''): number {
  if (!/^\d{1,5}$/.test(given) || Number(given) > 65_535)
    throw new Error(`${setting} must be a number from 0 to 65535${orElse}, not "${given}"`);
  return Number(given);
}

function grpcPortOf(flag: string | undefined, env: Env): Address['grpcPort'] | undefined {
  const given = (flag ?? (env.TAILWATCH_GRPC_PORT?.trim() || undefined))?.trim().toLowerCase();
  if (given === undefined || given === 'off') return given;
  return portOf(flag === undefined ? 'TAILWATCH_GRPC_PORT' : '--grpc-port', given, ', or off');
}

function addressOf(
  flags: { host: string; port: string; 'grpc-port'?: string },
  isDemo: boolean,
  env: Env,
): Address {
  const [host, port] = [flags.host.trim().toLowerCase(), portOf('--port', flags.port.trim())];
  if (host === '') throw new Error('--host needs an address');
  // A throwaway dashboard must not take the spans that are meant for a real one.
  const grpcPort = grpcPortOf(flags['grpc-port'], env) ?? (isDemo || port === 0 ? 0 : GRPC_PORT);
  return { host: host.replace(/^\[(.*)\]$/, '$1'), port, grpcPort, signIn: signInOf(host, env) };
}

function storageOf(data: string | undefined, url: string | undefined): Storage {
  if (data === '') throw new Error('--data needs a directory');
  if (!url) return { kind: 'embedded', directory: data ?? defaultDataDirectory() };
  if (data) throw new Error('--data and DATABASE_URL each say where the data lives: set only one');
  // Unlike other URLs, it may name no host, as for a socket, or several.
  const hosts = /^postgres(?:ql)?:\/\/(?:[^/?]*@)?([^/?]*)/i.exec(url)?.[1]?.split(',');
  if (!hosts?.every((host) => URL.canParse(`postgres://${host.replace(/^:/, 'localhost:')}`))) {
    throw new Error('DATABASE_URL must look like postgres://user:password@host:5432/database');
  }
  return { kind: 'server', url };
}

// Incidents are recorded from their calls within a day and a half, and each day is a partition that every search visits.
const RETENTION_DAYS = { least: 2, most: 90 };
const UNITS = 'mgt';

export function storageSettingsOf(env: Env): { retentionDays?: number; diskBytes?: number } {
  const [retention, disk] = [env.TAILWATCH_RETENTION?.trim(), env.TAILWATCH_DISK_SIZE?.trim()];
  const days = retention ? Number(/^(\d+) *(?:d|days?)?$/i.exec(retention)?.[1]) : undefined;
  if (days !== undefined && !(days >= RETENTION_DAYS.least && days <= RETENTION_DAYS.most))
    throw new Error(
      `TAILWATCH_RETENTION must be from ${RETENTION_DAYS.least} to ${RETENTION_DAYS.most} whole days, such as 14d, not "${retention}"`,
    );
  if (!disk) return { retentionDays: days };
  const [, amount, unit = '', isBinary] = /^(\d+(?:\.\d+)?) *([mgt])(i)?b?$/i.exec(disk) ?? [];
  const diskBytes = Number(amount) * (isBinary ? 1_024 : 1_000) ** (2 + UNITS.indexOf(unit.toLowerCase()));
  if (!(diskBytes > 0))
    throw new Error(`TAILWATCH_DISK_SIZE must be a size with its unit, such as 100GB, not "${disk}"`);
  return { retentionDays: days, diskBytes };
}

export function traceLinkOf(env: Env): string | undefined {
  // A browser's address bar escapes the braces.
  const link = env.TAILWATCH_TRACE_LINK?.trim().replace(/%7B(traceId|spanId)%7D/gi, '{$1}') || undefined;
  if (link && !(/^https?:\/\/.*\{traceId\}/i.test(link) && URL.canParse(link)))
    throw new Error('TAILWATCH_TRACE_LINK must be an http or https address with {traceId} in it');
  return link;
}

export function parseCommand(args: string[], env: Env): Command {
  const first = args[0]?.trim().toLowerCase();
  if (first === 'advise' || first === 'token')
    return args.includes('--help') || args.includes('-h')
      ? { name: 'help' }
      : { name: first, args: args.slice(1) };
  const { values, positionals } = parseArgs({
    args,
    allowPositionals: true,
    options: {
      port: { type: 'string', default: '4318' },
      'grpc-port': { type: 'string' },
      host: { type: 'string', default: '127.0.0.1' },
      data: { type: 'string' },
      config: { type: 'string' },
      help: { type: 'boolean', short: 'h' },
      version: { type: 'boolean', short: 'v' },
    },
  });
  const word = positionals.join(' ').trim().toLowerCase();
  if (values.help || word === 'help') return { name: 'help' };
  if (values.version) return { name: 'version' };
  const storage = (): Storage => storageOf(values.data?.trim(), env.DATABASE_URL?.trim());
  const [verb, file, extra] = [word.split(' ')[0], positionals[1], positionals[2]];
  if ((verb === 'export' || verb === 'import') && extra === undefined)
    return { name: verb, storage: storage(), file: file === '-' ? undefined : file };
  const configFile = values.config?.trim() ?? (env.TAILWATCH_CONFIG?.trim() || undefined);
  if (word === 'check') return { name: 'check', configFile };
  if (word !== '' && word !== 'demo')
    throw new Error(`"${positionals.join(' ')}" is not a command: see tailwatch --help`);

  const address = addressOf(values, word === 'demo', env);
  if (word === '') return { name: 'serve', configFile, address, storage: storage() };
  if (values.data !== undefined) throw new Error('the demo runs on throwaway data, so it takes no --data');
  return { name: 'demo', configFile, address };
}
