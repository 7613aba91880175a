import { DEFAULT_HOLD_MS } from '../../../protocol/client-deadlines.js';
import { type JobTool, TUNED_SETTINGS, type TunedSetting } from '../../../protocol/conventions.js';
import { check, count, delay, func, isObject, type Rule, text } from '../checks.js';
import { withoutUndefined } from '../collections.js';
import { type AutoMs, checkAuto, isAuto, orAuto } from '../core/auto-ms.js';
import type { Progress } from '../core/progress-channel.js';
import type { JobStore } from './store.js';

type OutputOf<Schema> = Schema extends { '~standard': { types?: { output: infer Output } } }
  ? Output
  : unknown;

/** The arguments that an `inputSchema` describes: an object schema, or a plain object of Zod fields. */
type ArgsOf<Input> = Input extends { '~standard': unknown }
  ? OutputOf<Input>
  : { [Key in keyof Input]: OutputOf<Input[Key]> };

/** What the SDKs' authentication hands to a handler. */
export interface AuthInfo {
  token: string;
  clientId: string;
  scopes: string[];
  extra?: Record<string, unknown>;
}

export interface JobContext {
  /** The job's handle. It also serves as an idempotency key towards a provider. */
  id: string;
  /** Whose job it is. Look credentials up by this: after a restart, no request is at hand. */
  tenant: string;
  signal: AbortSignal;
}

export interface RunContext extends JobContext {
  /** Reaches the dashboard and every wait. It never throws. */
  progress: (update: Progress) => void;
}

/** What a provider says of a job. */
export type ProviderStatus =
  | ({ state: 'pending' } & Partial<Progress>)
  | { state: 'ready'; result: unknown }
  | { state: 'failed'; error: unknown }
  | { state: 'cancelled' };

export interface JobSettings {
  /** Names the tools `get_<name>`, `wait_for_<name>` and `cancel_<name>`. */
  name: string;
  /** Default `start_<name>`. */
  startTool?: string;
  /** What the job does. The shim adds how to follow it. */
  description: string;
  /** The deadline, from when the job is accepted. Default 600,000. */
  timeoutMs?: number | AutoMs;
  /** The longest that one wait holds. Default 45,000. */
  holdMs?: number | AutoMs;
  /** The first pause between checks of a provider, and a wait's default. Default 2,000. */
  pollIntervalMs?: number | AutoMs;
  /** How long a finished job's result is kept. Default 24 hours. */
  keepMs?: number;
  /** How many jobs run at once in each process. Default 20. */
  maxRunning?: number;
  /** How many more may queue in each process, before starts are refused. Default 1,000. */
  maxQueued?: number;
  /** Where the jobs' files live. Default: `tailwatch-mcp` in the user's state directory. */
  stateDir?: string;
  /** In place of files, such as `postgresJobStore(pool)`. */
  store?: JobStore;
  /** Names the caller that a job belongs to. Default: the token's client and subject. */
  tenant?(auth: AuthInfo | undefined, context: unknown): string | Promise<string>;
}

/** Work that this process does. */
export interface LocalWork<Args> {
  /** Resolves with the result, which must fit JSON. The signal fires on a cancel and at the deadline. */
  run(args: Args, context: RunContext): unknown;
}

/** Work that lives at a provider or in a queue, and so outlives this process. */
export interface ProviderWork<Args, Ref> {
  /** Hands the work over, at most once. Resolves with what `check` needs, which must fit JSON. */
  start(args: Args, context: JobContext): Ref | Promise<Ref>;
  check(ref: Ref, context: JobContext): ProviderStatus | Promise<ProviderStatus>;
  cancel?(ref: Ref, context: JobContext): unknown;
}

export type JobDefinition<Input = object, Ref = unknown> = JobSettings & { inputSchema?: Input } & (
    | LocalWork<ArgsOf<Input>>
    | ProviderWork<ArgsOf<Input>, Ref>
  );

const DEFAULTS = {
  timeoutMs: 600_000,
  holdMs: DEFAULT_HOLD_MS,
  pollIntervalMs: 2_000,
  keepMs: 86_400_000,
  maxRunning: 20,
  maxQueued: 1_000,
};

/** A checked definition, with its defaults filled in. Reading an auto setting gives its current value. */
export interface Job extends Record<keyof typeof DEFAULTS, number> {
  name: string;
  description: string;
  tools: Record<JobTool, string>;
  auto: boolean;
  /** Set if the deadline follows the advice. */
  timeoutBounds?: AutoMs;
  longestHoldMs: number;
  work: { local: LocalWork<unknown> } | { provider: ProviderWork<unknown, unknown> };
}

// Model APIs refuse a tool name that is over 64 characters long, or has other characters than these.
const toolName = (longest: number): Rule => [
  `1 to ${longest} letters, digits, "_" or "-"`,
  (value) => typeof value === 'string' && value.length <= longest && /^[\w-]+$/.test(value),
];

const RULES: Record<keyof (JobDefinition & LocalWork<never> & ProviderWork<never, never>), Rule> = {
  name: toolName(64 - 'wait_for_'.length),
  startTool: toolName(64),
  description: text,
  inputSchema: ['a schema, or an object of Zod fields', (value) => isObject(value) || func[1](value)],
  timeoutMs: orAuto(delay),
  holdMs: orAuto(delay),
  pollIntervalMs: orAuto(delay),
  keepMs: count,
  maxRunning: count,
  maxQueued: ['a whole number', (value) => value === 0 || count[1](value)],
  stateDir: ['a path', (value) => typeof value === 'string' && value.trim() !== ''],
  store: ['a job store, such as postgresJobStore(pool)', (value) => isObject(value) && 'swap' in value],
  tenant: func,
  run: func,
  start: func,
  check: func,
  cancel: func,
};

export function resolveJob(
  definition: JobDefinition,
  tune: (setting: TunedSetting, auto: AutoMs) => number,
): Job {
  check(definition, RULES, 'job', ['name', 'description']);
  const { name, description, startTool: start = `start_${name}` } = definition;
  const refuse = (problem: string): never => {
    throw new TypeError(`tailwatch-mcp: the job "${name}" ${problem}`);
  };
  const has = (key: string): boolean => key in withoutUndefined(definition);
  if (has('run') ? ['start', 'check', 'cancel'].some(has) : !['start', 'check'].every(has))
    refuse('needs either run, or start and check');
  if (has('store') && has('stateDir')) refuse('takes a store or a stateDir, not both');

  const tools = { start, get: `get_${name}`, wait: `wait_for_${name}`, cancel: `cancel_${name}` };
  if (new Set(Object.values(tools)).size < 4) refuse(`already has a tool named ${start}`);
  const work = has('run')
    ? { local: definition as LocalWork<unknown> }
    : { provider: definition as ProviderWork<unknown, unknown> };
  for (const key of TUNED_SETTINGS) checkAuto(definition[key], `job.${key}`);
  const { holdMs = DEFAULTS.holdMs } = definition;
  const auto = TUNED_SETTINGS.some((key) => isAuto(definition[key]));
  const longestHoldMs = isAuto(holdMs) ? holdMs.max : holdMs;
  const timeoutBounds = isAuto(definition.timeoutMs) ? definition.timeoutMs : undefined;
  const job = { ...DEFAULTS, name, description, tools, work, auto, timeoutBounds, longestHoldMs };
  for (const key of Object.keys(DEFAULTS) as (keyof typeof DEFAULTS)[]) {
    const setting = definition[key] ?? DEFAULTS[key];
    if (isAuto(setting)) Object.defineProperty(job, key, { get: () => tune(key as TunedSetting, setting) });
    else job[key] = setting;
  }
  return job;
}
