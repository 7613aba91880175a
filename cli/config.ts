import { parseArgs } from 'node:util';
import envPaths from 'env-paths';
import { isLoopback } from './loopback';

export const USAGE = `Usage: tailwatch [demo | check] [--port 4318] [--host 127.0.0.1] [--data DIR] [--config FILE]
       tailwatch advise [--url URL] [--server NAME] [--environment E] [--json] [--check]

Serves the dashboard and an OTLP/HTTP receiver on one port.

  demo         The same, on throwaway data, with a live example fleet
  check        Checks the alert configuration, and prints it without its secrets
  --port       The port; 0 takes a free one
  --host       A loopback address
  --data       Where the embedded database lives (default: ${defaultDataDirectory()})
  --config     A YAML file of alert rules and channels (default: TAILWATCH_CONFIG)
  --version    Prints the version

  advise       Prints the timeout advice of a running dashboard
  --url        The dashboard (default: TAILWATCH_ENDPOINT, else http://127.0.0.1:4318)
  --check      Exits with 1 if a limit in force cuts good calls, and with 2 if it cannot tell

DATABASE_URL selects a Postgres server in place of the embedded database.`;

export type Storage = { kind: 'embedded'; directory: string } | { kind: 'server'; url: string };

export interface Address {
  host: string;
  port: number;
}

export type Command =
  | { name: 'help' | 'version' }
  | { name: 'advise'; args: string[] }
  | ({ configFile: string | undefined } & (
      | { name: 'check' }
      | { name: 'demo'; address: Address }
      | { name: 'serve'; address: Address; storage: Storage }
    ));

const NO_SIGN_IN = 'Tailwatch has no sign-in yet, so it serves this machine only';

function defaultDataDirectory(): string {
  return envPaths('tailwatch', { suffix: '' }).data;
}

function addressOf(host: string, port: string): Address {
  if (!/^\d{1,5}$/.test(port) || Number(port) > 65_535) {
    throw new Error(`--port must be a number from 0 to 65535, not "${port}"`);
  }
  if (!isLoopback(host)) throw new Error(`--host "${host}" is not a loopback address. ${NO_SIGN_IN}`);
  return { host: host.replace(/^\[(.*)\]$/, '$1'), port: Number(port) };
}

function storageOf(data: string | undefined, url: string | undefined): Storage {
  if (data === '') throw new Error('--data needs a directory');
  if (!url) return { kind: 'embedded', directory: data ?? defaultDataDirectory() };
  if (data) throw new Error('--data and DATABASE_URL each say where the data lives: set only one');
  if (!/^postgres(ql)?:\/\//i.test(url) || !URL.canParse(url)) {
    throw new Error('DATABASE_URL must look like postgres://user:password@host:5432/database');
  }
  return { kind: 'server', url };
}

export function traceLinkOf(env: Record<string, string | undefined>): string | undefined {
  // A browser's address bar escapes the braces.
  const link = env.TAILWATCH_TRACE_LINK?.trim().replace(/%7B(traceId|spanId)%7D/gi, '{$1}') || undefined;
  if (link && !(/^https?:\/\/.*\{traceId\}/i.test(link) && URL.canParse(link)))
    throw new Error('TAILWATCH_TRACE_LINK must be an http or https address with {traceId} in it');
  return link;
}

export function parseCommand(args: string[], env: Record<string, string | undefined>): Command {
  if (args[0]?.trim().toLowerCase() === 'advise')
    return args.includes('--help') || args.includes('-h')
      ? { name: 'help' }
      : { name: 'advise', args: args.slice(1) };
  const { values, positionals } = parseArgs({
    args,
    allowPositionals: true,
    options: {
      port: { type: 'string', default: '4318' },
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
  const configFile = values.config?.trim() ?? (env.TAILWATCH_CONFIG?.trim() || undefined);
  if (word === 'check') return { name: 'check', configFile };
  if (word !== '' && word !== 'demo')
    throw new Error(`"${positionals.join(' ')}" is not a command: see tailwatch --help`);
  if (env.TAILWATCH_PUBLIC_URL?.trim()) throw new Error(`TAILWATCH_PUBLIC_URL cannot be set. ${NO_SIGN_IN}`);

  const address = addressOf(values.host.trim().toLowerCase(), values.port.trim());
  if (word === '')
    return {
      name: 'serve',
      configFile,
      address,
      storage: storageOf(values.data?.trim(), env.DATABASE_URL?.trim()),
    };
  if (values.data !== undefined) throw new Error('the demo runs on throwaway data, so it takes no --data');
  return { name: 'demo', configFile, address };
}
