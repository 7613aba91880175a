import { field, textField } from '../../../protocol/fields.js';
import { type Message, PROTOCOL_VERSION } from '../sdk/shapes.js';

export const isRequest = (message: Message | undefined): message is Message & { method: string } =>
  message?.method !== undefined && message.id !== undefined;

/** From 2026-07-28 on, each message names its protocol version. */
export const modernVersionOf = (message: Message | undefined): string | undefined =>
  textField(message?.params, '_meta', PROTOCOL_VERSION);

/** A modern request of the wrapper's own. It has the version, name and capabilities from the host's `params`. */
export function ownRequest(id: string, method: string, hostParams: unknown, params?: object): Message {
  const entries = Object.entries(field(hostParams, '_meta') as object);
  const _meta = Object.fromEntries(entries.filter(([key]) => key.startsWith('io.modelcontextprotocol/')));
  return { jsonrpc: '2.0', id, method, params: { ...params, _meta } };
}
