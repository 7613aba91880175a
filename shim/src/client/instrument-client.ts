import { field } from '../../../protocol/fields.js';
import { getOrCreate } from '../collections.js';
import { mergeOptions } from '../core/merge-options.js';
import { processWide } from '../process-wide.js';
import type { Client } from '../sdk/shapes.js';
import { safely } from '../warn.js';
import { wrongObject } from '../wrong-object.js';
import { ClientGuard } from './guard.js';
import { checkClientOptions, type ClientOptions } from './options.js';
import { sdkTraits } from './traits.js';

/** A `Client` from either SDK line. */
export interface McpClientLike {
  connect(transport: never, options?: never): Promise<void>;
  callTool(...args: never[]): Promise<unknown>;
}

const guards = processWide('clients', () => new WeakMap<object, ClientGuard>());

/**
 * Reports a client's tool calls to Tailwatch, and carries their traces to the server. With options it also gives
 * them deadlines and a breaker. Call it before `connect`, so that failures to connect are recorded too.
 * Calling it again on the same client adds to its options.
 */
export function instrumentClient<Given extends McpClientLike>(
  given: Given,
  added: ClientOptions = {},
): Given {
  if (['request', 'connect', 'getServerVersion'].some((name) => typeof field(given, name) !== 'function')) {
    throw wrongObject(
      given,
      'instrumentClient() needs a Client from @modelcontextprotocol/sdk or @modelcontextprotocol/client',
    );
  }
  const options = mergeOptions(guards.get(given)?.server.options, added);
  checkClientOptions(options);
  const guard = getOrCreate(
    guards,
    given,
    () => new ClientGuard(given as unknown as Client, options, sdkTraits(given)),
  );
  safely(() => guard.server.configure(options));
  return given;
}
