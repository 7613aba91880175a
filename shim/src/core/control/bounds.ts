/** How far a server's options let an override go. */
import { type Bounds, MAX_OVERRIDE_MS, OVERRIDE_ACTIONS } from '../../../../protocol/overrides.js';
import { isAuto } from '../auto-ms.js';
import type { InstrumentOptions, ToolOptions } from '../options.js';

const MIN_TIMEOUT_MS = 100;
// A timeout may rise to this many times the author's own, or to the minute for which most callers wait.
const RAISE = { times: 4, toMs: 60_000 };

export const hasControl = (options: InstrumentOptions): boolean =>
  !!options.control || Object.values(options.tools ?? {}).some(({ control }) => control);

export const optionsOfTool = ({ tools }: InstrumentOptions, tool: string | undefined): ToolOptions =>
  (tools && tool !== undefined && Object.hasOwn(tools, tool) && tools[tool]) || {};

/** Any timeout shortens a call that had none, so that needs no upper bound. */
function defaultRange(timeout: ToolOptions['timeoutMs'], budgetMs: number): [min: number, max: number] {
  if (isAuto(timeout)) return [timeout.min, timeout.max];
  if (!timeout) return [MIN_TIMEOUT_MS, MAX_OVERRIDE_MS];
  const most = Math.min(budgetMs, Math.max(RAISE.times * timeout, RAISE.toMs));
  return [Math.min(MIN_TIMEOUT_MS, timeout), Math.max(timeout, most)];
}

/** Without a tool, these are the server's own. `impliedMs` is the limit of a call that the options give none. */
export function boundsFor(options: InstrumentOptions, tool: string | undefined, impliedMs?: number): Bounds {
  const own = optionsOfTool(options, tool);
  const [near, far] = [own.control, options.control].map((given) => (typeof given === 'object' ? given : {}));
  const [least, most] = defaultRange(
    (own.timeoutMs ?? options.timeoutMs) || impliedMs,
    (own.budgetMs ?? options.budgetMs) || Infinity,
  );
  // Where two bounds cross, the tool's holds against the server's, and one that was set against a default.
  const maxTimeoutMs =
    near?.maxTimeoutMs ??
    Math.max(near?.minTimeoutMs ?? 0, far?.maxTimeoutMs ?? Math.max(most, far?.minTimeoutMs ?? 0));
  return {
    allow: (own.control ?? options.control) ? (near?.allow ?? far?.allow ?? OVERRIDE_ACTIONS) : [],
    minTimeoutMs: Math.min(maxTimeoutMs, near?.minTimeoutMs ?? far?.minTimeoutMs ?? least),
    maxTimeoutMs,
  };
}
