import { STATUS_ERROR } from '../otlp/span';
import { text } from '../values';
import { attribute, type Dialect, STOPPED } from './dialect';

/** The spans of `wrapMcpServerWithSentry`. */
export const sentry: Dialect = {
  name: 'Sentry',
  fits: ({ attributes }) =>
    text(attributes, 'sentry.op').startsWith('mcp.') || text(attributes, 'sentry.origin').includes('mcp'),
  side: () => 'server',
  // A stateless server never sees the handshake, and so has no name here.
  server: attribute('mcp.server.name'),
  hasOwnVersion: true,
  // A span ends with its reply, and a cancelled call has none. Its span stays open until the connection closes.
  blindTo: { server: ['timeouts'] },
  failure({ attributes, statusCode, statusMessage }) {
    if (attributes.get('mcp.tool.result.is_error') === true)
      return { type: 'tool_error', isResult: true, message: text(attributes, 'mcp.tool.result.content') };
    // Any other failure has the status message "internal_error", which says nothing.
    if (statusCode === STATUS_ERROR) return statusMessage === 'cancelled' ? STOPPED : { message: '' };
    return undefined;
  },
};
