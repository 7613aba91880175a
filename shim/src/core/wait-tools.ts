import { META } from '../../../protocol/conventions.js';
import { field } from '../../../protocol/fields.js';
import { addMeta } from './messages.js';
import { noteTools } from './tool-list.js';

/** Knows which of another process's tools are wait tools. */
export class WaitTools {
  readonly #listed = new Map<string, boolean>();

  /** Learns from a result of `tools/list`. */
  learn(result: unknown): void {
    noteTools(result, this.#listed, (tool) => field(tool, '_meta', META.wait) === true);
  }

  /** A tool that was never listed is judged by its name, as `registerJob` would give it. */
  has(tool: string): boolean {
    return this.#listed.get(tool) ?? tool.startsWith('wait_for_');
  }
}

/** Marks the named tools as wait tools in a result of `tools/list`. */
export function withWaitMarks(result: unknown, names: readonly string[]): unknown {
  const tools = field(result, 'tools');
  if (!Array.isArray(tools)) return result;
  const mark = (tool: { name: string }): object =>
    names.includes(tool.name) ? addMeta(tool, { [META.wait]: true }) : tool;
  return { ...(result as object), tools: tools.map(mark) };
}
