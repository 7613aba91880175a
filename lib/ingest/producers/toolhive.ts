import { FAILURE_KINDS } from '../../model/visibility';
import type { OtlpSpan } from '../otlp/span';
import { attribute, type Dialect, has } from './dialect';
import { contextFailure } from './go';

const ACCEPTED = 202;

const statusOf = ({ attributes }: OtlpSpan): number =>
  Number(attributes.get('http.response.status_code') ?? attributes.get('http.status_code'));

/** Its proxy reads the request, but of the answer only the HTTP status. */
export const toolHive: Dialect = {
  name: 'ToolHive',
  fits: has('mcp.server.name'),
  // Over the old SSE transport, the reply comes later on another connection.
  ignores: (span) =>
    statusOf(span) === ACCEPTED
      ? 'it ends when the gateway accepts the message, before any reply'
      : undefined,
  server: attribute('mcp.server.name'),
  layer: 'proxy',
  hasOwnVersion: true,
  blindTo: { server: FAILURE_KINDS },
  failure(span) {
    const gatewayStatus = statusOf(span);
    if (!(gatewayStatus >= 400)) return undefined;
    // Its `error.type` is the HTTP status, and no JSON-RPC code.
    return { gatewayStatus, code: undefined, type: String(gatewayStatus), message: `HTTP ${gatewayStatus}` };
  },
};

/** The spans of the calls that a Virtual MCP Server makes to the servers behind it. */
export const toolHiveBackend: Dialect = {
  name: 'ToolHive',
  fits: has('target.workload_name'),
  server: attribute('target.workload_name'),
  blindTo: { client: ['timeouts', 'toolErrors'] },
  failure: contextFailure,
};
