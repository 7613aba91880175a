import type { Outcome } from './conventions.js';

/** What a breaker is told about a finished call. */
export interface FinishedCall {
  tool: string;
  outcome: Outcome;
  durationMs: number;
  /** What the handler threw. */
  error?: unknown;
  /** What the handler returned. */
  result?: unknown;
  /** The upstream's HTTP status, from the exception or from `toToolError`. */
  status?: number;
}

export interface BreakerOptions {
  /** Consecutive failures that open the circuit. Default 5. */
  failures?: number;
  /** How long an open circuit refuses calls before it lets one probe through. Default 30,000. */
  cooldownMs?: number;
  /** Also open when this share (over 0, up to 1) of recent calls failed. Off by default. */
  failureRatio?: number;
  /** How many recent calls the ratio covers. Default 50. */
  windowCalls?: number;
  /** How many calls the ratio needs before it can open the circuit. Default 20. */
  minCalls?: number;
  /** Overrides what counts as a failure. Return `undefined` to keep the default. */
  isFailure?: (call: FinishedCall) => boolean | undefined;
}

export interface ToolOptions {
  /** The deadline. `false` exempts a tool from the server's. */
  timeoutMs?: number | false;
  /** `true` takes the defaults, and `false` exempts a tool from the server's. */
  breaker?: BreakerOptions | boolean;
  /** Sends a notification whenever a call has been quiet for this long. */
  keepAliveMs?: number | false;
}

export interface InstrumentOptions extends ToolOptions {
  /** The server's name on the dashboard. Default: `serverInfo.name`. */
  name?: string;
  /** Default: `TAILWATCH_ENVIRONMENT`, else `deployment.environment.name` in `OTEL_RESOURCE_ATTRIBUTES`. */
  environment?: string;
  /** Default: `TAILWATCH_ENDPOINT`, else `OTEL_EXPORTER_OTLP_*`, else `http://127.0.0.1:4318`. */
  endpoint?: string;
  /** Sent as a bearer token. Default: `TAILWATCH_TOKEN`. */
  token?: string;
  /** Settings by tool name, which override the server's. */
  tools?: Record<string, ToolOptions>;
  /** For serverless functions: export each call's span before its reply is sent. */
  ephemeral?: boolean;
  /** The longest that an ephemeral server holds a reply for the export. Default 500. */
  flushTimeoutMs?: number;
}

type Rule = [expected: string, accepts: (value: unknown) => boolean];

// setTimeout fires at once for anything longer.
const MAX_DELAY_MS = 2 ** 31 - 1;
const isObject = (value: unknown): boolean =>
  typeof value === 'object' && value !== null && !Array.isArray(value);
const isDelay = (value: unknown): boolean => typeof value === 'number' && value >= 1 && value <= MAX_DELAY_MS;

const text: Rule = ['a string', (value) => typeof value === 'string'];
const delay: Rule = [`a number of milliseconds from 1 to ${MAX_DELAY_MS}`, isDelay];
const delayOrOff: Rule = [`${delay[0]}, or false`, (value) => value === false || isDelay(value)];
const count: Rule = ['a whole number of 1 or more', (value) => Number.isInteger(value) && Number(value) >= 1];

const BREAKER_RULES: Record<keyof BreakerOptions, Rule> = {
  failures: count,
  cooldownMs: delay,
  failureRatio: [
    'a number over 0 and up to 1',
    (value) => typeof value === 'number' && value > 0 && value <= 1,
  ],
  windowCalls: count,
  minCalls: count,
  isFailure: ['a function', (value) => typeof value === 'function'],
};
const TOOL_RULES: Record<keyof ToolOptions, Rule> = {
  timeoutMs: delayOrOff,
  breaker: ['an object, true or false', (value) => typeof value === 'boolean' || isObject(value)],
  keepAliveMs: delayOrOff,
};
const SERVER_RULES: Record<keyof InstrumentOptions, Rule> = {
  ...TOOL_RULES,
  name: text,
  environment: text,
  endpoint: text,
  token: text,
  tools: ['an object', isObject],
  ephemeral: ['true or false', (value) => typeof value === 'boolean'],
  flushTimeoutMs: delay,
};

function check(given: object, rules: Record<string, Rule>, path: string): void {
  if (!isObject(given)) throw new TypeError(`tailwatch-mcp: ${path} must be an object`);
  for (const [key, value] of Object.entries(given)) {
    const rule = Object.hasOwn(rules, key) ? rules[key] : undefined;
    if (!rule) {
      const known = Object.keys(rules).join(', ');
      throw new TypeError(`tailwatch-mcp: ${path}.${key} is not an option. The options are ${known}`);
    }
    if (value !== undefined && !rule[1](value)) {
      const got = typeof value === 'number' ? value : typeof value;
      throw new TypeError(`tailwatch-mcp: ${path}.${key} must be ${rule[0]} (got ${got})`);
    }
    if (key === 'breaker' && isObject(value)) check(value as object, BREAKER_RULES, `${path}.breaker`);
  }
}

/** Throws at set-up, since a mistyped deadline would otherwise leave a server unguarded. */
export function checkOptions(options: InstrumentOptions): void {
  check(options, SERVER_RULES, 'options');
  for (const [name, tool] of Object.entries(options.tools ?? {})) {
    check(tool, TOOL_RULES, `options.tools.${name}`);
  }
}
