/** MCP's JSON-RPC messages. "Modern" means protocol 2026-07-28 or later, where each request describes its client. */
import { field, textField } from '../../../protocol/fields.js';

export const CLIENT_INFO = 'io.modelcontextprotocol/clientInfo';
export const PROTOCOL_VERSION = 'io.modelcontextprotocol/protocolVersion';
const SERVER_INFO = 'io.modelcontextprotocol/serverInfo';
export const HANDSHAKES: readonly unknown[] = ['initialize', 'server/discover'];
export const INITIALIZED = 'notifications/initialized';
export const CANCEL_METHOD = 'notifications/cancelled';
export const ELICITATION = 'elicitation/create';

export interface Message {
  jsonrpc?: string;
  id?: string | number;
  method?: string;
  params?: object;
  result?: unknown;
  error?: unknown;
}

export const isRequest = (message?: Message): message is Message & { id: string | number; method: string } =>
  typeof message?.method === 'string' && message.id !== undefined;

export const modernVersionOf = (message?: Message): string | undefined =>
  textField(message?.params, '_meta', PROTOCOL_VERSION);

export const isMessage = (value: unknown): value is Message => field(value, 'jsonrpc') === '2.0';

/** What a server says of itself in a handshake's result, or in any modern one. */
export const serverInfoIn = (result: unknown): unknown =>
  field(result, 'serverInfo') ?? field(result, '_meta', SERVER_INFO);

/** Copies a message's `params` or `result`, with more entries in its `_meta`. */
export const addMeta = (holder: unknown, entries: object): object => ({
  ...(holder as object),
  _meta: { ...(field(holder, '_meta') as object), ...entries },
});

/** A reply that the shim gives in the server's place. */
export const ownReply = (request: Message, result: object): Message => ({
  jsonrpc: '2.0',
  id: request.id,
  result: { ...result, ...(modernVersionOf(request) && { resultType: 'complete' }) },
});

/** A modern request that the shim makes itself, with the version, name and capabilities from a caller's `params`. */
export function ownRequest(id: string, method: string, callerParams: unknown, params?: object): Message {
  const entries = Object.entries(field(callerParams, '_meta') as object);
  const _meta = Object.fromEntries(entries.filter(([key]) => key.startsWith('io.modelcontextprotocol/')));
  return { jsonrpc: '2.0', id, method, params: { ...params, _meta } };
}

export function cancelOf(request: Message, reason: string): Message {
  const version = modernVersionOf(request);
  const meta = version && { _meta: { [PROTOCOL_VERSION]: version } };
  const params = { requestId: request.id, reason, ...meta };
  return { jsonrpc: '2.0', method: CANCEL_METHOD, params };
}
