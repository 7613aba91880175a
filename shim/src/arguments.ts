import { readFileSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { isObject } from './checks.js';
import { withoutUndefined } from './collections.js';
import { checkOptions, type InstrumentOptions } from './core/options.js';
import type { ProxyOptions } from './core/proxy.js';
import { PROXY_FLAGS, type ProxySettings, readProxySettings } from './proxy/settings.js';

export const USAGE = `Usage: tailwatch-mcp wrap [OPTIONS] -- COMMAND…
       tailwatch-mcp wrap [OPTIONS] --url URL [--header 'Name: value']…
       tailwatch-mcp proxy [OPTIONS] --listen [HOST:]PORT --upstream ORIGIN [-- COMMAND…]

Reports a server to Tailwatch with no change to its code. wrap serves one host on stdio, and proxy stands in front
of an HTTP server for all of its callers.

  --name N                   The server's name on the dashboard (default: its own)
  --agent A                  The caller's name on the dashboard (default: its own)
  --environment E            Default: TAILWATCH_ENVIRONMENT
  --endpoint URL             The dashboard (default: TAILWATCH_ENDPOINT, else http://127.0.0.1:4318)
  --token T                  Default: TAILWATCH_TOKEN
  --timeout-ms MS            The deadline of a tool call
  --max-caller-wait-ms MS    How long a call may wait for the host's input (default 600000, with a deadline)
  --task-timeout-ms MS       The deadline of a native task, which is then cancelled
  --breaker                  One circuit breaker for the server
  --breaker-failures N       Failures in a row that open it (default 5)
  --breaker-cooldown-ms MS   How long it stays open (default 30000)
  --control                  Obey the dashboard's overrides of timeouts and circuits
  --advice-endpoint URL      The dashboard, if --endpoint is a collector
  --config FILE              JSON with any options of instrument(), such as tools and jobs
  --header                   Sent to --url; \${NAME} takes an environment variable

For proxy:
  --listen [HOST:]PORT       Where callers connect (default host: 127.0.0.1)
  --upstream ORIGIN          The server, such as http://127.0.0.1:8001. Paths pass unchanged
  --allow-host NAME          A name by which callers reach the proxy. Repeat it for more
  --preserve-host            Always pass on the caller's Host header
  --max-body-bytes N         The largest JSON request (default 16777216)
  --max-streams N            The most requests and streams that are open at once (default 10000)
  --drain-ms MS              How long running calls get after SIGTERM (default 20000)`;

export type Command =
  | { name: 'help' | 'version' }
  | { name: 'command'; command: string; args: string[]; options: ProxyOptions }
  | { name: 'url'; url: URL; headers: Headers; options: ProxyOptions }
  | { name: 'proxy'; settings: ProxySettings; options: ProxyOptions };

const text = { type: 'string' } as const;
const FLAGS = {
  name: text,
  agent: text,
  environment: text,
  endpoint: text,
  token: text,
  'timeout-ms': text,
  'max-caller-wait-ms': text,
  'task-timeout-ms': text,
  breaker: { type: 'boolean' },
  'breaker-failures': text,
  'breaker-cooldown-ms': text,
  control: { type: 'boolean' },
  'advice-endpoint': text,
  config: text,
  url: text,
  header: { type: 'string', multiple: true },
  ...PROXY_FLAGS,
  help: { type: 'boolean', short: 'h' },
  version: { type: 'boolean', short: 'v' },
} as const;

function readConfig(file: string): InstrumentOptions {
  const source = new TextDecoder().decode(readFileSync(file));
  let config: unknown;
  try {
    config = JSON.parse(source);
  } catch (error) {
    // The parser's own message can quote the file, which may hold a token.
    const [, position] = / position (\d+)/.exec((error as Error).message) ?? [];
    const where = position ? ` on line ${source.slice(0, Number(position)).split('\n').length}` : '';
    // oxlint-disable-next-line preserve-caught-error
    throw new Error(`${file} is not valid JSON${where}. It can have no comments or trailing commas`);
  }
  if (!isObject(config)) throw new Error(`${file} must hold one JSON object`);
  checkOptions(config);
  return config;
}

/** An error names the header but never its value, which may be a secret. */
function headersOf(given: readonly string[], env: NodeJS.ProcessEnv): Headers {
  const headers = new Headers();
  for (const header of given) {
    const [, name, template = ''] = /^\s*([\w-]+)\s*:(.*)$/s.exec(header) ?? [];
    if (!name) throw new Error("--header must look like 'Name: value'");
    const value = template.replace(/\$\{(\w+)\}/g, (_, variable: string) => {
      if (!env[variable]?.trim())
        throw new Error(`--header ${name} needs the variable ${variable}, which is not set`);
      return env[variable].trim();
    });
    if (!/^[\t\x20-\x7e\x80-\xff]*$/.test(value.trim()))
      throw new Error(`--header ${name} has a character that HTTP does not allow`);
    headers.append(name, value.trim());
  }
  return headers;
}

export function parseCommand(argv: string[], env: NodeJS.ProcessEnv): Command {
  const split = argv.includes('--') ? argv.indexOf('--') : argv.length;
  const [command, ...args] = argv.slice(split + 1);
  const own = argv.slice(0, split);
  const { values, positionals } = parseArgs({ args: own, options: FLAGS, allowPositionals: true });
  if (values.version) return { name: 'version' };
  if (values.help || argv.length === 0) return { name: 'help' };
  const verb = positionals[0]?.trim().toLowerCase();
  if (verb !== 'wrap' && verb !== 'proxy')
    throw new Error('the commands are wrap and proxy: see tailwatch-mcp --help');
  const foreign = (verb === 'wrap' ? Object.keys(PROXY_FLAGS) : ['url', 'header']).find(
    (flag) => flag in values,
  );
  if (foreign) throw new Error(`--${foreign} is not for ${verb}: see tailwatch-mcp --help`);
  if (positionals.length > 1) throw new Error("put -- before the server's command");
  if (verb === 'wrap' && !command === !values.url)
    throw new Error("give either -- and the server's command, or --url");

  const whole = (
    flag: Extract<keyof typeof FLAGS, `${string}-${'ms' | 'failures' | 'bytes' | 'streams'}`>,
  ): number | undefined => {
    const given = values[flag]?.trim();
    if (given !== undefined && !/^[1-9]\d{0,8}$/.test(given))
      throw new Error(`--${flag} must be a whole number of 1 or more, not "${given}"`);
    return given === undefined ? undefined : Number(given);
  };
  const config = values.config === undefined ? {} : readConfig(values.config.trim());
  const tuning = withoutUndefined({
    failures: whole('breaker-failures'),
    cooldownMs: whole('breaker-cooldown-ms'),
  });
  const breaker =
    values.breaker || Object.keys(tuning).length > 0
      ? { ...(isObject(config.breaker) && config.breaker), ...tuning }
      : undefined;
  const { name, agent, environment, endpoint, token, 'advice-endpoint': adviceEndpoint } = values;
  // The flag must not undo the file's bounds.
  const control = values.control && (config.control || true);
  const limits = {
    timeoutMs: whole('timeout-ms'),
    maxCallerWaitMs: whole('max-caller-wait-ms'),
    taskTimeoutMs: whole('task-timeout-ms'),
  };
  const options = {
    ...config,
    ...withoutUndefined({
      name,
      agent,
      environment,
      endpoint,
      token,
      adviceEndpoint,
      breaker,
      control,
      ...limits,
    }),
  };

  if (verb === 'proxy') {
    if (options.ephemeral) throw new Error('a proxy cannot be ephemeral');
    const bounds = {
      maxBodyBytes: whole('max-body-bytes'),
      maxStreams: whole('max-streams'),
      drainMs: whole('drain-ms'),
    };
    const server = command ? { command, args } : undefined;
    return {
      name: 'proxy',
      settings: { ...readProxySettings(values), ...withoutUndefined(bounds), server },
      options,
    };
  }
  if (command) {
    if (values.header) throw new Error('--header is only for --url');
    return { name: 'command', command, args, options };
  }
  const url = URL.canParse(values.url ?? '') ? new URL(values.url ?? '') : undefined;
  if (!url || !['http:', 'https:'].includes(url.protocol))
    throw new Error('--url must be an http or https address');
  if (url.username || url.password)
    throw new Error('--url cannot hold a user or a password: send them with --header');
  return { name: 'url', url, headers: headersOf(values.header ?? [], env), options };
}
