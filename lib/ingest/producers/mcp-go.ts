import { ATTR, TOOL_CALL } from '../../../protocol/conventions';
import { KIND, STATUS_ERROR } from '../otlp/span';
import { attribute, type Dialect } from './dialect';
import { contextFailure } from './go';

const METHOD = 'mcp.method';

/** Its spans have no JSON-RPC code, but a client's error starts with the name of one. */
const CODES = new Map([
  ['parse error', -32700],
  ['invalid request', -32600],
  ['method not found', -32601],
  ['invalid params', -32602],
  ['internal error', -32603],
  ['resource not found', -32002],
]);

/** mark3labs/mcp-go. Its users name the scope, and its client's span does not name the tool. */
export const mcpGo: Dialect = {
  name: 'mcp-go',
  fits: ({ attributes }) => attributes.has(METHOD) && !attributes.has(ATTR.method),
  method: attribute(METHOD),
  blindTo: { server: ['timeouts'], client: ['toolErrors'] },
  failure(span) {
    const { attributes, kind, statusCode, statusMessage } = span;
    const hasFailed = statusCode === STATUS_ERROR;
    if (kind === KIND.client) {
      const code = CODES.get(statusMessage.split(':', 1)[0]!);
      return hasFailed ? (code ? { code } : contextFailure(span)) : undefined;
    }
    if (!hasFailed) return undefined;
    if (statusMessage === 'tool returned error result') return { type: 'tool_error', isResult: true };
    // The span gains the tool's name when the handler is entered, so without it the request was refused.
    if (attributes.get(METHOD) === TOOL_CALL && !attributes.has('mcp.tool.name')) return { code: -32602 };
    return contextFailure(span);
  },
};
