import { trace } from '@opentelemetry/api';
import { TOOL_CALL } from '../../../protocol/conventions.js';
import { checkOptions, type InstrumentOptions } from '../options.js';
import { processWide } from '../process-wide.js';
import { monitorFor } from '../registry.js';
import { safely } from '../warn.js';
import { Connection, type Served } from './connection.js';
import { dispatch, watchHandler } from './dispatch.js';
import {
  checkMarked,
  interceptHandler,
  keepToolMeta,
  markBuiltInSpans,
  partsOf,
  reportLoss,
  serverInfoOf,
} from './internals.js';
import type { Protocol, Transport } from './shapes.js';
import { applicationSpan } from './trace-context.js';

/** An `McpServer` or a low-level `Server`, from either SDK line. */
export interface McpServerLike {
  connect(transport: never): Promise<void>;
}

const instrumented = processWide('servers', () => new WeakMap<Protocol, Served>());

/** @internal */
export const servedBy = (protocol: Protocol): Served | undefined => instrumented.get(protocol);

function hook(served: Served, protocol: Protocol): void {
  let connection: Connection | undefined;
  const follow = (transport: Transport): void => {
    connection = safely(() => new Connection(served, transport));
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
    current?.noteLookUp();
    if (!handler) return undefined;
    return (request, context) => {
      const call = current?.claim(request.id);
      if (!current || !call) {
        if (protocol.transport && !connection?.hasHeard) reportLoss('transport.onmessage');
        return handler(request, context);
      }
      const { tool, registered } = call.request;
      safely(() => {
        call.span.adopt(applicationSpan());
        if (served.monitor.queue.exports) checkMarked(trace.getActiveSpan());
        if (registered && served.tools && tool !== undefined)
          call.handler.watched = watchHandler(served.tools, tool);
      });
      return dispatch(
        call,
        context,
        (guarded) => handler(request, guarded),
        () => current.release(call),
      );
    };
  });
  markBuiltInSpans(protocol, () => served.monitor.queue.exports);
}

/**
 * Reports a server's calls to Tailwatch, and returns the server. Without options it only observes.
 * Calling it again on the same server replaces the options.
 */
export function instrument<Server extends McpServerLike>(
  server: Server,
  options: InstrumentOptions = {},
): Server {
  const parts = partsOf(server);
  if (!parts) {
    throw new TypeError(
      'tailwatch-mcp: instrument() needs an McpServer or a Server from @modelcontextprotocol/sdk or @modelcontextprotocol/server',
    );
  }
  checkOptions(options);
  safely(() => {
    const { name, version } = serverInfoOf(parts.protocol);
    const served = { ...parts, options, monitor: monitorFor({ name, version }, options) };
    const earlier = instrumented.get(parts.protocol);
    if (earlier) {
      Object.assign(earlier, served);
    } else {
      instrumented.set(parts.protocol, served);
      hook(served, parts.protocol);
      keepToolMeta(server);
    }
  });
  return server;
}
