import { delayOrOff, type Rule } from '../checks.js';
import { type AutoMs, orAuto } from '../core/auto-ms.js';
import { type BreakerOptions, checkGuards, type InstrumentOptions, SERVER_RULES } from '../core/options.js';

export interface ClientOptions extends Pick<
  InstrumentOptions,
  'environment' | 'endpoint' | 'token' | 'adviceEndpoint' | 'adviceIntervalMs' | 'control'
> {
  /** The server's name on the dashboard. Default: its `serverInfo.name`, and before it has answered, its host or command. */
  name?: string;
  /** The caller's name on the dashboard, which the server's shim is told too. Default: its `clientInfo.name`. */
  agent?: string;
  /** The deadline of a tool call, or bounds within which it follows the advice. A wait tool is exempt. */
  timeoutMs?: number | false | AutoMs;
  /** The longest that a call may wait in all for this client's input. Default: 600,000 with a deadline, else none. */
  maxCallerWaitMs?: number | false;
  /** The deadline of a native task, which is then cancelled. `timeoutMs` covers only its start. */
  taskTimeoutMs?: number | false;
  /** One breaker for the server, shared by this process's clients of it. `true` takes the defaults. */
  breaker?: BreakerOptions | boolean;
  /** Limits by tool name, which override those above. */
  tools?: Record<string, Pick<ClientOptions, 'timeoutMs' | 'maxCallerWaitMs' | 'taskTimeoutMs' | 'control'>>;
}

const { name, environment, endpoint, token, adviceEndpoint, adviceIntervalMs, breaker, control, tools } =
  SERVER_RULES;
const TOOL_RULES = {
  timeoutMs: orAuto(delayOrOff),
  maxCallerWaitMs: delayOrOff,
  taskTimeoutMs: delayOrOff,
  control,
};
const RULES: Record<keyof ClientOptions, Rule> = {
  name,
  agent: name,
  environment,
  endpoint,
  token,
  adviceEndpoint,
  adviceIntervalMs,
  ...TOOL_RULES,
  breaker,
  tools,
};

export function checkClientOptions(options: ClientOptions): void {
  checkGuards(options, RULES, 'options');
  for (const [tool, own] of Object.entries(options.tools ?? {}))
    checkGuards(own, TOOL_RULES, `options.tools.${tool}`);
}
