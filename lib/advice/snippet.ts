import { SECOND } from '../model/time';
import type { ToolAdvice } from './advise-server';
import { roundUp } from './round';

const AUTO_RANGE_FACTOR = 4;

const literal = (ms: number): string => String(Math.round(ms)).replace(/\B(?=(\d{3})+$)/g, '_');
// Written plainly, `__proto__` would set the prototype.
const key = (name: string): string =>
  name === '__proto__' ? "['__proto__']" : /^[a-z_$][\w$]*$/i.test(name) ? name : JSON.stringify(name);

function setting(ms: number, auto: boolean, maxMs: number): string {
  if (!auto) return literal(ms);
  const min = Math.min(ms, Math.max(SECOND, roundUp(ms / AUTO_RANGE_FACTOR)));
  const max = Math.max(ms, Math.min(maxMs, roundUp(ms * AUTO_RANGE_FACTOR)));
  return `{ auto: true, initial: ${literal(ms)}, min: ${literal(min)}, max: ${literal(max)} }`;
}

const toolSnippet = (name: string, body: string): string =>
  `instrument(server, {\n  tools: {\n    ${key(name)}: {\n${body}\n    },\n  },\n});`;

/** Writes the code that applies the advice, as fixed values or with `auto`. */
export function snippetOf(advice: ToolAdvice, auto: boolean): string | undefined {
  const { kind, name, timeoutMs, holdMs, pollIntervalMs, budgetMs } = advice;
  if (timeoutMs === null) return undefined;
  // A task's deadline cannot follow the advice, and its poll interval is the server's own to set.
  if (advice.task) return toolSnippet(name, `      taskTimeoutMs: ${literal(timeoutMs)},`);
  const lines = Object.entries({ timeoutMs, holdMs, pollIntervalMs }).flatMap(([option, ms]) =>
    ms ? `${option}: ${setting(ms, auto, budgetMs ?? (option === 'holdMs' ? ms : Infinity))},` : [],
  );
  if (budgetMs) lines.push(`budgetMs: ${literal(budgetMs)},`);
  const body = (depth: number): string => lines.map((line) => '  '.repeat(depth) + line).join('\n');
  return kind === 'job'
    ? `registerJob(server, {\n  ...definition,\n  name: ${JSON.stringify(name)},\n${body(1)}\n});`
    : toolSnippet(name, body(3));
}
