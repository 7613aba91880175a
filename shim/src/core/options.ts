import type { Outcome } from '../../../protocol/conventions.js';
import { OVERRIDE_ACTIONS, type OverrideAction } from '../../../protocol/overrides.js';
import { check, count, delay, delayOrOff, func, isObject, object, type Rule, text } from '../checks.js';
import { type AutoMs, checkAuto, orAuto } from './auto-ms.js';
import { checkDeclared, type DeclaredJob } from './declared-jobs.js';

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

/** The bounds of what an override from the dashboard can do. */
export interface ControlOptions {
  /** Default: all three. */
  allow?: readonly OverrideAction[];
  /** Default: 100, or an auto limit's `min`. */
  minTimeoutMs?: number;
  /** Default: four times the deadline or 60,000, whichever is more, within `budgetMs`. For an auto limit, its `max`. */
  maxTimeoutMs?: number;
}

export interface ToolOptions {
  /** The deadline. `false` exempts a tool from the server's. */
  timeoutMs?: number | false | AutoMs;
  /**
   * The longest that a call may wait in all for its caller's input, during which its deadline is paused.
   * Default: 600,000 for a call with a deadline, else none.
   */
  maxCallerWaitMs?: number | false;
  /** The deadline of a native task that the tool starts, which is then cancelled. `timeoutMs` covers only the start. */
  taskTimeoutMs?: number | false;
  /** The longest that the tool may need. Past it, the advice is to change the tool, and never a longer timeout. */
  budgetMs?: number | false;
  /** `true` takes the defaults, and `false` exempts a tool from the server's. */
  breaker?: BreakerOptions | boolean;
  /** Sends a notification whenever a call has been quiet for this long. */
  keepAliveMs?: number | false;
  /** Obeys the dashboard's overrides. `true` takes the default bounds, and `false` exempts a tool. Off by default. */
  control?: ControlOptions | boolean;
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
  /** The dashboard, if `endpoint` is a collector. Auto limits ask it for advice, and `control` for overrides. */
  adviceEndpoint?: string;
  /** How often auto limits ask for advice. Default 60,000. */
  adviceIntervalMs?: number;
  /** Settings by tool name, which override the server's. */
  tools?: Record<string, ToolOptions>;
  /** Jobs behind the server's own start, get and wait tools. Those of `registerJob` need no entry. */
  jobs?: DeclaredJob[];
  /** For serverless functions: export each call's span before its reply is sent. */
  ephemeral?: boolean;
  /** The longest that an ephemeral server holds a reply for the export. Default 500. */
  flushTimeoutMs?: number;
}

const BREAKER_RULES: Record<keyof BreakerOptions, Rule> = {
  failures: count,
  cooldownMs: delay,
  failureRatio: [
    'a number over 0 and up to 1',
    (ratio) => typeof ratio === 'number' && ratio > 0 && ratio <= 1,
  ],
  windowCalls: count,
  minCalls: count,
  isFailure: func,
};
const CONTROL_RULES: Record<keyof ControlOptions, Rule> = {
  allow: [
    `a list of any of ${OVERRIDE_ACTIONS.join(', ')}`,
    (list) => Array.isArray(list) && list.every((one) => OVERRIDE_ACTIONS.includes(one)),
  ],
  minTimeoutMs: delay,
  maxTimeoutMs: delay,
};
const objectOrFlag: Rule = [
  'an object, true or false',
  (value) => typeof value === 'boolean' || isObject(value),
];
const TOOL_RULES: Record<keyof ToolOptions, Rule> = {
  timeoutMs: orAuto(delayOrOff),
  maxCallerWaitMs: delayOrOff,
  taskTimeoutMs: delayOrOff,
  budgetMs: delayOrOff,
  breaker: objectOrFlag,
  keepAliveMs: delayOrOff,
  control: objectOrFlag,
};
export const SERVER_RULES: Record<keyof InstrumentOptions, Rule> = {
  ...TOOL_RULES,
  name: text,
  environment: text,
  endpoint: text,
  token: text,
  adviceEndpoint: text,
  adviceIntervalMs: delay,
  tools: object,
  jobs: ['a list', Array.isArray],
  ephemeral: ['true or false', (value) => typeof value === 'boolean'],
  flushTimeoutMs: delay,
};

export function checkGuards(given: ToolOptions, rules: Record<string, Rule>, path: string): void {
  check(given, rules, path);
  checkAuto(given.timeoutMs, `${path}.timeoutMs`);
  if (isObject(given.breaker)) check(given.breaker, BREAKER_RULES, `${path}.breaker`);
  if (!isObject(given.control)) return;
  check(given.control, CONTROL_RULES, `${path}.control`);
  if ((given.control.minTimeoutMs ?? 0) > (given.control.maxTimeoutMs ?? Infinity))
    throw new TypeError(`tailwatch-mcp: ${path}.control needs minTimeoutMs ≤ maxTimeoutMs`);
}

export function checkOptions(options: InstrumentOptions): void {
  checkGuards(options, SERVER_RULES, 'options');
  for (const [name, tool] of Object.entries(options.tools ?? {}))
    checkGuards(tool, TOOL_RULES, `options.tools.${name}`);
  for (const [at, job] of (options.jobs ?? []).entries()) checkDeclared(job, `options.jobs[${at}]`);
}
