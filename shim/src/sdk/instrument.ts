import { trace } from '@opentelemetry/api';
import { ATTR, ROLE, TOOL_CALL } from '../conventions.js';
import { checkOptions, type InstrumentOptions } from '../options.js';
import { processWide } from '../process-wide.js';
import { monitorFor } from '../registry.js';
import { safely } from '../warn.js';
import { Connection, type Served } from './connection.js';
import { dispatch, watchHandler } from './dispatch.js';
import { partsOf, type Protocol, type RequestHandler, type Transport } from './shapes.js';

/** An `McpServer` or a low-level `Server`, from either SDK line. */
export interface McpServerLike {
  connect(transport: never): Promise<void>;
}

const instrumented = processWide('servers', () => new WeakMap<Protocol, Served>());

export const servedBy = (protocol: Protocol): Served | undefined => instrumented.get(protocol);

/** 2.x can trace requests itself. Its span is marked, so that the dashboard counts the call once. */
function markBuiltInSpans(protocol: Protocol): void {
  const start = protocol._startInbound?.bind(protocol);
  if (!start) return;
  protocol._startInbound = (...args) => {
    const scope = start(...args);
    safely(() => scope?.run(() => trace.getActiveSpan()?.setAttribute(ATTR.role, ROLE.duplicate)));
    return scope;
  };
}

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

  // Hooking the look-up, not the entry, covers handlers that are set later.
  const handlers = protocol._requestHandlers;
  const lookUp = handlers.get.bind(handlers);
  handlers.get = (method): RequestHandler | undefined => {
    const handler = lookUp(method);
    if (!handler || method !== TOOL_CALL) return handler;
    const current = connection;
    return (request, context) => {
      const call = current?.claim(request.id);
      if (!current || !call) return handler(request, context);
      const { tool, registered } = call.request;
      if (registered && tool !== undefined) safely(() => served.tools && watchHandler(served.tools, tool));
      return dispatch(
        call,
        context,
        (guarded) => handler(request, guarded),
        () => current.release(call),
      );
    };
  };
  markBuiltInSpans(protocol);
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
    const served = {
      ...parts,
      options,
      monitor: monitorFor(
        { name: parts.protocol._serverInfo?.name, version: parts.protocol._serverInfo?.version },
        options,
      ),
    };
    const earlier = instrumented.get(parts.protocol);
    if (earlier) {
      Object.assign(earlier, served);
    } else {
      instrumented.set(parts.protocol, served);
      hook(served, parts.protocol);
    }
  });
  return server;
}
