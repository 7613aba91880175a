/**
 * Every private member of the SDKs that the shim uses. An SDK may move one in any release, so each use has a
 * check that calls `warnOfSdkChange`. The checks go by class name where nothing else tells, and a minifier mutes those.
 */
import { Readable } from 'node:stream';
import { type Span, trace } from '@opentelemetry/api';
import { ATTR, ROLE, TOOL_CALL } from '../../../protocol/conventions.js';
import { field, textField } from '../../../protocol/fields.js';
import { getOrCreate } from '../collections.js';
import type { PeerInfo, TransportKind } from '../core/request.js';
import { TASK_METHOD } from '../core/task-protocol.js';
import { processWide, version } from '../process-wide.js';
import { safely, warnOnce } from '../warn.js';
import type { Protocol, RequestHandler, ToolRegistry, Transport } from './shapes.js';

const UNGUARDED = 'DEADLINES AND BREAKERS ARE NOT IN FORCE';
const NO_TASKS = 'jobs are served only through their four tools, and not as native tasks';

/** What stops working if an SDK changes each member. */
const CONSEQUENCES = {
  _requestHandlers: `${UNGUARDED}, and exceptions and reporter() do not reach the dashboard`,
  'transport.onmessage': `${UNGUARDED}, and calls are not reported`,
  'client.request': `${UNGUARDED} in this client, and its calls are not reported`,
  _serverInfo: 'the server has no version on the dashboard, and no name unless the option gives one',
  _registeredTools: 'BREAKERS DO NOT COUNT EXCEPTIONS, and wait tools are not exempt from the deadline',
  "a tool's handler": 'BREAKERS DO NOT COUNT EXCEPTIONS, and the dashboard does not show them',
  _startInbound: "a call counts twice if the SDK's own spans reach the dashboard",
  assertTaskHandlerCapability: NO_TASKS,
  _customSchemaRequestMethods: NO_TASKS,
  _stdin: 'the dashboard is not told the transport, nor that a caller has closed it',
  _eventStore: 'a caller that will resume its stream counts as disconnected',
  _clientInfo: 'the client has no name on the dashboard',
  '_url or _serverParams': 'failures to connect count against a server called "unnamed"',
  _requestInit: "fetch's own limit of 300 s can cut a longer deadline short",
};

export function warnOfSdkChange(member: keyof typeof CONSEQUENCES): void {
  warnOnce(
    `sdk ${member}`,
    `WARNING: ${CONSEQUENCES[member]}. This MCP SDK does not use ${member} as tailwatch-mcp ${version} expects. ` +
      'Upgrade tailwatch-mcp, or go back to an earlier SDK',
  );
}

const classOf = (value: unknown): string => (value as object | undefined)?.constructor?.name ?? '';

export function partsOf(
  server: unknown,
): { protocol: Protocol; tools: ToolRegistry | undefined } | undefined {
  const candidates = [field(server, 'server'), server];
  const protocol = candidates.find((part) => field(part, '_requestHandlers') instanceof Map);
  if (!protocol) {
    if (!candidates.some((part) => field(part, 'getClientVersion'))) return undefined;
    throw new TypeError(
      `tailwatch-mcp ${version} cannot work with this MCP SDK, which has no _requestHandlers. Upgrade tailwatch-mcp, or go back to an earlier SDK`,
    );
  }
  const tools = field(server, '_registeredTools') as ToolRegistry | undefined;
  if (!tools && field(server, 'registerTool')) warnOfSdkChange('_registeredTools');
  if (!field(protocol, '_serverInfo')) warnOfSdkChange('_serverInfo');
  return { protocol: protocol as Protocol, tools };
}

export const serverInfoOf = (protocol: object): PeerInfo => field(protocol, '_serverInfo') ?? {};

type Intercept = (handler: RequestHandler | undefined) => RequestHandler | undefined;
const intercepts = processWide('intercepts', () => new WeakMap<object, Map<string, Intercept[]>>());

/**
 * Hooks the SDK's look-up of a handler, and not the entry, so as to cover handlers that are set later. A hook wraps
 * the earlier ones, unless it asks to be innermost.
 */
export function interceptHandler(
  protocol: Protocol,
  method: string,
  intercept: Intercept,
  place: 'outermost' | 'innermost' = 'outermost',
): void {
  const handlers = field(protocol, '_requestHandlers') as Map<string, RequestHandler>;
  const byMethod = getOrCreate(intercepts, handlers, () => {
    const all = new Map<string, Intercept[]>();
    const lookUp = handlers.get.bind(handlers);
    handlers.get = (asked) => {
      const hooks = all.get(asked);
      if (!hooks) return lookUp(asked);
      return hooks.reduce((handler, hook) => hook(handler), lookUp(asked) ?? protocol.fallbackRequestHandler);
    };
    return all;
  });
  getOrCreate(byMethod, method, () => [])[place === 'innermost' ? 'unshift' : 'push'](intercept);
}

/**
 * SDK 1.x refuses `params.task` unless the server declares tasks to every client. This lets it through on tool
 * calls, and on `tasks/*`, where the SDK's own client repeats it. Returns whether the SDK has such tasks.
 */
export function admitLegacyTasks(protocol: Protocol): boolean {
  const inner = protocol as { assertTaskHandlerCapability?: (method: string) => void };
  const assert = inner.assertTaskHandlerCapability?.bind(protocol);
  if (!assert) {
    if ('requestStream' in protocol) warnOfSdkChange('assertTaskHandlerCapability');
    return false;
  }
  inner.assertTaskHandlerCapability = (method) => {
    if (method !== TOOL_CALL && !method.startsWith('tasks/')) assert(method);
  };
  return true;
}

/**
 * SDK 2.x refuses the methods that the tasks extension took over from 2025-11-25, unless an extension has claimed
 * them. This claims them, and returns whether the SDK allows that.
 */
export function admitModernTasks(protocol: Protocol): boolean {
  const claimed = field(protocol, '_customSchemaRequestMethods');
  if (!(claimed instanceof Set)) {
    if ('acceptResultType' in protocol) warnOfSdkChange('_customSchemaRequestMethods');
    return false;
  }
  // The SDK drops an entry when a handler is set or removed.
  const has = claimed.has.bind(claimed);
  claimed.has = (method) => method === TASK_METHOD.get || method === TASK_METHOD.cancel || has(method);
  return true;
}

/** A request's own handler, without the middleware that SDK 2.x puts around it. */
export const handlerOf = (protocol: Protocol, method: string): RequestHandler | undefined =>
  (field(protocol, '_requestHandlers') as Map<string, RequestHandler>).get(method);

/** SDKs before 1.18 drop a tool's `_meta`, where the shim looks for the mark of a wait tool. They never list it. */
export function keepToolMeta(server: object): void {
  const holder = server as { registerTool?: (name: string, config: unknown, ...rest: unknown[]) => unknown };
  const register = holder.registerTool?.bind(server);
  if (!register) return;
  holder.registerTool = (name, config, ...rest) => {
    const tool = register(name, config, ...rest);
    const _meta = field(config, '_meta');
    if (_meta && tool && !field(tool, '_meta')) Object.assign(tool, { _meta });
    return tool;
  };
}

/** Where a tool keeps the user's handler. A task tool of SDK 1.x has an object there, whose `createTask` is called. */
export function handlerSlotOf(
  tool: Record<string, unknown>,
): [holder: Record<string, unknown>, key: string] | undefined {
  // These are the names in SDK 2.x, 1.x and early 1.x.
  const key = ['executor', 'handler', 'callback'].find((member) => tool[member]);
  if (!key) warnOfSdkChange("a tool's handler");
  if (key && typeof tool[key] === 'function') return [tool, key];
  const isTask = key && typeof field(tool, key, 'createTask') === 'function';
  return isTask ? [tool[key] as Record<string, unknown>, 'createTask'] : undefined;
}

type StartInbound = (...args: unknown[]) => { run(work: () => void): void } | undefined;

/** SDK 2.x can trace requests itself. Its span is marked as a duplicate, so that the dashboard counts the call once. */
export function markBuiltInSpans(protocol: Protocol, isReported: () => boolean): void {
  const inner = protocol as { _startInbound?: StartInbound };
  const start = inner._startInbound?.bind(protocol);
  if (!start) return;
  inner._startInbound = (...args) => {
    const scope = start(...args);
    if (scope && field(args[0], 'id') !== undefined && isReported())
      safely(() => scope.run(() => trace.getActiveSpan()?.setAttribute(ATTR.role, ROLE.duplicate)));
    return scope;
  };
}

/** Checks that `markBuiltInSpans` has reached the span that is active in a handler. */
export function checkMarked(span: Span | undefined): void {
  const isBuiltIn = textField(span, 'instrumentationScope', 'name') === '@modelcontextprotocol/server';
  if (isBuiltIn && !field(span, 'attributes', ATTR.role)) warnOfSdkChange('_startInbound');
}

export function stdinOf(transport: Transport): Readable | undefined {
  const stdin = field(transport, '_stdin');
  return stdin instanceof Readable ? stdin : undefined;
}

/** Transports are told apart by their members, since bundlers rename classes. */
export function kindOf(transport: Transport): TransportKind {
  if (field(transport, '_stdin') ?? field(transport, '_wire', '_stdin')) return 'stdio';
  if ('handleRequest' in transport || 'writeCommentFrame' in transport) return 'http';
  if (/^Stdio(?:Server|Connection)/.test(classOf(transport))) warnOfSdkChange('_stdin');
  return 'handlePostMessage' in transport ? 'sse' : 'other';
}

/** Whether a caller can reconnect and still get its reply. */
export function isResumable(transport: Transport): boolean {
  const inner = (field(transport, '_webStandardTransport') ?? transport) as object;
  if (!('_eventStore' in inner) && classOf(transport).endsWith('StreamableHTTPServerTransport'))
    warnOfSdkChange('_eventStore');
  return !!field(inner, '_eventStore');
}

export function clientInfoOf(client: object): unknown {
  const info = field(client, '_clientInfo');
  if (!info) warnOfSdkChange('_clientInfo');
  return info;
}

/** What a client's transport connects to. */
export type Target = URL | { command: string; args?: string[] };

export function targetOf(transport: unknown): Target | undefined {
  const url = field(transport, '_url');
  if (url instanceof URL) return url;
  // The second is the AI SDK's name for it.
  const params = field(transport, '_serverParams') ?? field(transport, 'serverParams');
  const command = textField(params, 'command');
  if (command) return { command, args: field(params, 'args') as string[] | undefined };
  if (/^(?:Stdio|SSE|StreamableHTTP)ClientTransport$/.test(classOf(transport)))
    warnOfSdkChange('_url or _serverParams');
  return undefined;
}

/** Gives a client's HTTP requests a dispatcher, unless the application chose its own dispatcher or `fetch`. */
export function offerDispatcher(transport: object, dispatcher: object): void {
  if (!(targetOf(transport) instanceof URL)) return;
  if (!('_requestInit' in transport)) return warnOfSdkChange('_requestInit');
  if (field(transport, '_fetch') ?? field(transport._requestInit, 'dispatcher')) return;
  transport._requestInit = { ...(transport._requestInit as object | undefined), dispatcher };
}
