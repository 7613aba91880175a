import { field, textField } from '../../../protocol/fields.js';
import type { Call } from '../core/call.js';
import { type CallEnding, endingOfBrokenResult } from '../core/ending.js';
import type { ToolList } from '../core/tool-list.js';
import type { Client } from '../sdk/shapes.js';
import { safely } from '../warn.js';

type Held = { call: Call; ending: CallEnding };

/** Both SDKs check a result in `callTool`, after its request has succeeded. A call's `ok` waits for that check. */
export class ResultChecks {
  /** The running calls of `callTool`, by the parameters that it passes on to `request`. */
  readonly #running = new Map<unknown, Held | undefined>();

  constructor(client: Client, tools: ToolList) {
    const callTool = client.callTool?.bind(client);
    if (!callTool) return;
    const callAndCheck: typeof callTool = async (given, ...rest) => {
      // A caller may use one object for several calls at once.
      const params = { ...given };
      let isRefused = false;
      this.#running.set(params, undefined);
      try {
        return await callTool(params, ...rest);
      } catch (error) {
        // An exception without a JSON-RPC code comes from the application's own subclass or wrapper.
        isRefused = typeof field(error, 'code') === 'number';
        throw error;
      } finally {
        const held = this.#running.get(params);
        this.#running.delete(params);
        if (held)
          safely(() => held.call.end(isRefused ? endingOfBrokenResult(held.ending.result) : held.ending));
      }
    };
    // A tool without a schema is spared the cost, unless SDK 2 is given another definition of it.
    client.callTool = (params, ...rest) =>
      tools.isPlain(textField(params, 'name')) && !field(rest[0], 'toolDefinition')
        ? callTool(params, ...rest)
        : callAndCheck(params, ...rest);
  }

  /** Settles a call that has a result, now or once `callTool` has checked it. */
  settle(params: unknown, call: Call, ending: CallEnding): void {
    // If a wrapper around `callTool` sends the same parameters again, only the first request is held.
    const willBeChecked = this.#running.has(params) && !this.#running.get(params);
    if (ending.outcome === 'ok' && willBeChecked) this.#running.set(params, { call, ending });
    else call.settle(ending);
  }
}
