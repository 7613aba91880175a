/** The public parts of both SDK lines that the shim touches, by shape, so that it imports neither. */
import { field } from '../../../protocol/fields.js';
import type { Message } from '../core/messages.js';
import { type Notify, type ProgressTarget, progressTokenOf } from '../core/progress-channel.js';

export interface Transport {
  start: () => Promise<void>;
  send: (message: Message, options?: object) => Promise<void>;
  onmessage?: (message: Message, extra?: unknown) => void;
  onclose?: () => void;
}

export type RequestHandler = (request: Message, context: HandlerContext) => unknown;

/** The low-level `Server`. */
export interface Protocol {
  connect: (transport: Transport) => Promise<void>;
  transport?: Transport;
  getClientVersion?: () => unknown;
  getCapabilities?: () => unknown;
  getClientCapabilities?: () => unknown;
  /** Only SDK 2.x has this. */
  getNegotiatedProtocolVersion?: () => string | undefined;
  notification?: Notify;
  fallbackRequestHandler?: RequestHandler;
}

export interface Client {
  connect: (transport: object, options?: { signal?: AbortSignal }) => Promise<void>;
  request: (request: Message, ...rest: unknown[]) => Promise<unknown>;
  callTool?: (params: object, ...rest: unknown[]) => Promise<unknown>;
  close: () => Promise<void>;
  transport?: Transport;
  getServerVersion(): unknown;
}

/** An `McpServer`'s tools by name. */
export type ToolRegistry = Record<string, Record<string, unknown>>;

/** A handler's last argument: `extra` in 1.x, `ctx` in 2.x. */
export type HandlerContext =
  | { signal: AbortSignal; requestId: string | number; _meta?: object }
  | { mcpReq: { signal: AbortSignal; id: string | number; _meta?: object } };

export function signalOf(context: HandlerContext): AbortSignal {
  return 'mcpReq' in context ? context.mcpReq.signal : context.signal;
}

/** Whether an SDK 1.x request came over HTTP with no session, so that its server object ends with it. */
export const isStateless = (context: HandlerContext): boolean =>
  !!field(context, 'requestInfo') && field(context, 'sessionId') === undefined;

export function withSignal(context: HandlerContext, signal: AbortSignal): HandlerContext {
  return 'mcpReq' in context ? { ...context, mcpReq: { ...context.mcpReq, signal } } : { ...context, signal };
}

export function progressTargetOf(context: HandlerContext): ProgressTarget {
  const request = 'mcpReq' in context ? context.mcpReq : context;
  const notify = (field(request, 'notify') ?? field(request, 'sendNotification')) as Notify;
  return { token: progressTokenOf(request), notify };
}
