import { FAILURE_KINDS } from '../../model/visibility';
import { KIND } from '../otlp/span';
import { text } from '../values';
import { attribute, type Dialect } from './dialect';

const OUTBOUND = 'agentgateway.outbound.kind';

/** It makes a SERVER span for each request, and under it a CLIENT span for each request of its own. */
export const agentgateway: Dialect = {
  name: 'agentgateway',
  fits: ({ attributes, scope }) =>
    attributes.has('mcp.target') || attributes.has(OUTBOUND) || scope.name === 'agentgateway',
  // A guardrail's span repeats the method and the target of the call that it checks.
  ignores: ({ attributes, kind }) =>
    kind === KIND.client &&
    (attributes.has('grpc.status') || (attributes.get(OUTBOUND) ?? 'Primary') !== 'Primary')
      ? "it is a gateway's check of a call, and not the call"
      : undefined,
  server: attribute('mcp.target'),
  layer: 'proxy',
  hasOwnVersion: true,
  // The CLIENT span ends when the server's answer begins.
  blindTo: { server: ['timeouts', 'toolErrors'], client: FAILURE_KINDS },
  failure({ attributes }) {
    const gatewayStatus = Number(attributes.get('http.status'));
    const code = text(attributes, 'mcp.error.code');
    if (code)
      return {
        gatewayStatus,
        code: Number(code),
        type: code,
        message: text(attributes, 'mcp.error.message'),
      };
    return gatewayStatus >= 400 ? { gatewayStatus, type: String(gatewayStatus) } : undefined;
  },
};
