/** Writes what applies the advice, in the form that fits where the limit is set. */
import { SECOND } from '../model/time';
import type { Guard } from '../store/db/tuning-schema';
import type { ToolAdvice } from './advise-server';
import { mayOutlastMax, PATIENCE_MS } from './hanging';
import { roundUp } from './round';

const AUTO_RANGE_FACTOR = 4;

type Auto = { auto: true; initial: number; min: number; max: number };
type Setting = number | Auto;
type Settings = Record<string, Setting>;

export interface AdviceSnippet {
  /** Says where the code goes. */
  place: string;
  code: string;
}

export const GUARD_NAMES: Record<Guard, string> = {
  shim: 'The server',
  wrapper: 'The wrapper',
  proxy: 'The proxy',
  client: 'A caller',
};

const literal = (ms: number): string => String(Math.round(ms)).replace(/\B(?=(\d{3})+$)/g, '_');
// Written plainly, `__proto__` would set the prototype.
const key = (name: string): string =>
  name === '__proto__' ? "['__proto__']" : /^[a-z_$][\w$]*$/i.test(name) ? name : JSON.stringify(name);

const codeOf = (value: Setting): string =>
  typeof value === 'number'
    ? literal(value)
    : `{ auto: true, initial: ${literal(value.initial)}, min: ${literal(value.min)}, max: ${literal(value.max)} }`;
const linesOf = (settings: Settings, depth: number): string =>
  Object.entries(settings)
    .map(([option, value]) => `${'  '.repeat(depth)}${option}: ${codeOf(value)},`)
    .join('\n');

function autoOf(ms: number, maxMs = roundUp(ms * AUTO_RANGE_FACTOR)): Auto {
  const min = Math.min(ms, Math.max(SECOND, roundUp(ms / AUTO_RANGE_FACTOR)));
  return { auto: true, initial: ms, min, max: Math.max(ms, maxMs) };
}

/** Its `max` is long enough to tell slow calls from hung ones. The author's bounds stay, unless they hold it back. */
function autoTimeoutOf(ms: number, advice: ToolAdvice, bounds: ToolAdvice['bounds']): Auto {
  const isHeld = mayOutlastMax(advice);
  const roomMs = Math.max(PATIENCE_MS[advice.kind], autoOf(ms).max);
  const auto = autoOf(ms, isHeld ? roomMs : Math.min(roomMs, advice.budgetMs ?? Infinity));
  if (bounds && bounds.minMs <= ms) auto.min = bounds.minMs;
  if (bounds && bounds.maxMs >= ms && !isHeld) auto.max = bounds.maxMs;
  return auto;
}

/** A hand-written job keeps its own deadline, and a native task's cannot follow the advice. */
export const canFollow = ({ task, handWritten }: ToolAdvice): boolean => !task && !handWritten;

function configSnippet(guard: Guard | undefined, config: object): AdviceSnippet {
  const command = `tailwatch-mcp ${guard === 'proxy' ? 'proxy' : 'wrap'} --config`;
  return {
    place: guard
      ? `Add to the JSON file of ${command}`
      : `Nothing keeps a deadline for it yet. Save this as JSON, and run the server under ${command}`,
    code: JSON.stringify(config, null, 2),
  };
}

function toolSnippet(name: string, settings: Settings, guard: Guard | undefined): AdviceSnippet {
  if (guard !== 'shim' && guard !== 'client') return configSnippet(guard, { tools: { [name]: settings } });
  const options = `{\n  tools: {\n    ${key(name)}: {\n${linesOf(settings, 3)}\n    },\n  },\n}`;
  return guard === 'shim'
    ? {
        place: 'Add to the server’s options, or paste after them (tailwatch-mcp 0.2 or later)',
        code: `instrument(server, ${options});`,
      }
    : {
        place: 'Add to the caller’s options, also those of instrumentFetch or instrumentTransport',
        code: `instrumentClient(client, ${options});`,
      };
}

function handWrittenSnippet(name: string, timeoutMs: number, guard: Guard | undefined): AdviceSnippet {
  const place = 'Change the deadline in your own code, which keeps it. Then state it in the job’s entry';
  if (guard === 'wrapper' || guard === 'proxy') {
    const { place: file, code } = configSnippet(guard, { jobs: [{ name, timeoutMs }] });
    return { place: `${place}, in${file.replace('Add to', '')}`, code };
  }
  return {
    place: `${place}, or paste this after the server’s options (tailwatch-mcp 0.2 or later)`,
    code: `instrument(server, {\n  jobs: [{\n    name: ${JSON.stringify(name)},\n    timeoutMs: ${literal(timeoutMs)},\n  }],\n});`,
  };
}

/** `auto` asks for limits that follow the advice, where they can. `guard` is one of the advice's `guards`. */
export function snippetOf(
  advice: ToolAdvice,
  auto: boolean,
  guard = advice.guards[0],
): AdviceSnippet | undefined {
  const { kind, name, holdMs, pollIntervalMs } = advice;
  const ms = guard === 'client' && kind === 'tool' ? advice.forCallers.timeoutMs : advice.timeoutMs;
  if (ms === null || (kind === 'job' && !guard)) return undefined;
  if (advice.task) return toolSnippet(name, { taskTimeoutMs: ms }, guard);
  if (advice.handWritten) return handWrittenSnippet(name, ms, guard);
  const bounds = guard === advice.guards[0] ? advice.bounds : null;
  const settings: Settings = { timeoutMs: auto ? autoTimeoutOf(ms, advice, bounds) : ms };
  if (kind === 'tool') return toolSnippet(name, settings, guard);
  if (holdMs) settings.holdMs = auto ? autoOf(holdMs, holdMs) : holdMs;
  if (pollIntervalMs) settings.pollIntervalMs = auto ? autoOf(pollIntervalMs) : pollIntervalMs;
  return {
    place: `Put in place of the call that registers ${name}, whose other settings are its definition`,
    code: `registerJob(server, {\n  ...definition,\n${linesOf(settings, 1)}\n});`,
  };
}
