import { META, TOOL_CALL } from '../../../protocol/conventions.js';
import { field } from '../../../protocol/fields.js';
import { mergeOptions } from '../core/merge-options.js';
import { checkOptions, type InstrumentOptions } from '../core/options.js';
import { monitorFor } from '../core/registry.js';
import { ownNameOf } from '../core/request.js';
import { TASK_METHOD } from '../core/task-protocol.js';
import { processWide } from '../process-wide.js';
import {
  interceptHandler,
  keepToolMeta,
  markBuiltInSpans,
  partsOf,
  serverInfoOf,
  warnOfSdkChange,
} from '../sdk/internals.js';
import type { Protocol, Transport } from '../sdk/shapes.js';
import { safely } from '../warn.js';
import { wrongObject } from '../wrong-object.js';
import { type InstrumentedServer, SdkConnection } from './connection.js';
import { nameOfProject } from './default-name.js';

/** An `McpServer` or a low-level `Server`, from either SDK line. */
export interface McpServerLike {
  connect(transport: never): Promise<void>;
}

/** A later call can state the deadline of a job that an earlier one declared. */
export interface JobDeadlines {
  jobs: { name: string; timeoutMs: number }[];
}

const instrumented = processWide('servers', () => new WeakMap<Protocol, InstrumentedServer>());

/** @internal */
export const instrumentedServer = (protocol: Protocol): InstrumentedServer | undefined =>
  instrumented.get(protocol);

function hook(server: InstrumentedServer): void {
  const { protocol } = server;
  let connection: SdkConnection | undefined;
  const follow = (transport: Transport): void => {
    connection = safely(() => new SdkConnection(server, transport));
  };

  const connect = protocol.connect.bind(protocol);
  protocol.connect = async (transport) => {
    // The SDK sets the transport's callbacks and then starts it, and messages can arrive during the start.
    const { start } = transport;
    transport.start = () => {
      transport.start = start;
      follow(transport);
      return transport.start();
    };
    try {
      await connect(transport);
    } finally {
      transport.start = start;
    }
  };
  if (protocol.transport) follow(protocol.transport);

  interceptHandler(protocol, TOOL_CALL, (handler) => {
    const current = connection;
    if (current) current.handlerLookUps++;
    if (!handler) return undefined;
    return (request, context) => {
      const handled = current?.handle(request.id, context, (guarded) => handler(request, guarded));
      if (!handled && protocol.transport && !connection?.hasReceived) warnOfSdkChange('transport.onmessage');
      return handled ?? handler(request, context);
    };
  });
  // A job that is served as a task puts these requests on its timeline.
  for (const method of Object.values(TASK_METHOD)) {
    interceptHandler(
      protocol,
      method,
      (handler) =>
        handler && ((request, context) => handler(request, connection?.tie(request, context) ?? context)),
    );
  }
  markBuiltInSpans(protocol, () => server.monitor.queue.exports);
}

/**
 * Reports a server's calls to Tailwatch, and returns the server. Without options it only observes.
 * Calling it again on the same server adds to its options, by tool and by job, and keeps those that it does not name.
 */
export function instrument<Server extends McpServerLike>(
  server: Server,
  given: InstrumentOptions | JobDeadlines = {},
): Server {
  const parts = partsOf(server);
  if (!parts) {
    throw wrongObject(
      server,
      'instrument() needs an McpServer or a Server from @modelcontextprotocol/sdk or @modelcontextprotocol/server',
    );
  }
  const options = mergeOptions(instrumented.get(parts.protocol)?.options, given);
  checkOptions(options);
  safely(() => {
    const { protocol, tools } = parts;
    const info = serverInfoOf(protocol);
    const name = options.name?.trim() || (ownNameOf(info) ?? (info.name && nameOfProject(info.name)));
    const current: InstrumentedServer = {
      ...parts,
      side: 'server',
      options,
      monitor: monitorFor({ name, version: info.version }, options),
      info: () => serverInfoOf(protocol),
      hasTool: (tool) => tools && Object.hasOwn(tools, tool),
      isWaitTool: (tool) => field(tools, tool, '_meta', META.wait) === true,
    };
    const earlier = instrumented.get(protocol);
    if (earlier) return void Object.assign(earlier, current);
    instrumented.set(protocol, current);
    hook(current);
    keepToolMeta(server);
  });
  return server;
}
