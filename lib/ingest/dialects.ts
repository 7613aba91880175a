/**
 * Lists how each producer describes an MCP request. To support another, add a row, or a file in producers/ if it needs
 * more. The first that fits is used.
 */
import { ATTR, TOOL_CALL } from '../../protocol/conventions';
import { KIND, type OtlpSpan } from './otlp/span';
import { agentgateway } from './producers/agentgateway';
import { attribute, type Dialect, HOST_ANSWERS, has, type Side } from './producers/dialect';
import { logfire } from './producers/logfire';
import { mcpGo } from './producers/mcp-go';
import { sentry } from './producers/sentry';
import { springAi } from './producers/spring-ai';
import { toolHive, toolHiveBackend } from './producers/toolhive';
import { traceloop, traceloopPython } from './producers/traceloop';
import { text } from './values';

const FASTMCP_KEY = 'fastmcp.component.key';
const PYTHON_SEND = 'MCP send ';
const PYTHON_CALL = `${PYTHON_SEND}${TOOL_CALL} `;

export const DIALECTS: readonly Dialect[] = [
  {
    name: 'Tailwatch wrapper',
    fits: has(ATTR.proxy),
    server: attribute(ATTR.serverName),
    layer: 'proxy',
    hidesArguments: true,
  },
  {
    name: 'Tailwatch shim',
    fits: has(ATTR.serverName),
    server: attribute(ATTR.serverName),
    layer: 'shim',
    hidesArguments: true,
  },
  {
    name: 'FastMCP',
    fits: (span) => has(FASTMCP_KEY)(span) || has('fastmcp.server.name')(span),
    // A server writes "tool:search@1.0", and a client "search".
    tool: (span) =>
      attribute(ATTR.tool)(span) ??
      attribute(FASTMCP_KEY)(span)?.replace(/^tool:(.*)@[^@]*$|^tool:(.*)$/s, '$1$2'),
    server: attribute('fastmcp.server.name'),
    layer: 'inner',
    // A client looks at the result only after its span has ended.
    blindTo: { server: ['timeouts'], client: ['toolErrors'] },
    // The key gains its prefix once the tool has been found.
    registered: ({ attributes }) => /^tool:.*@/s.test(text(attributes, FASTMCP_KEY)),
  },
  {
    name: 'Python SDK',
    fits: ({ scope, name }) => scope.name === 'mcp-python-sdk' || name.startsWith(PYTHON_SEND),
    tool: (span) =>
      attribute(ATTR.tool)(span) ??
      (span.name.startsWith(PYTHON_CALL) ? span.name.slice(PYTHON_CALL.length) : undefined),
    // A server leaves a cancelled span unmarked, and a client's span ends before the reply is looked at.
    blindTo: { server: ['timeouts'], client: ['toolErrors', 'rpcErrors'] },
  },
  traceloop,
  traceloopPython,
  logfire,
  springAi,
  agentgateway,
  sentry,
  toolHive,
  toolHiveBackend,
  mcpGo,
  {
    name: 'Shinzo',
    fits: (span) => has('mcp.tool.name')(span) && span.kind <= KIND.internal,
    side: () => 'server',
    isUnlinked: true,
    // It wraps the handler, and marks whatever that returns as a success.
    blindTo: { server: ['timeouts', 'toolErrors'] },
  },
  // The TypeScript and C# SDKs follow the conventions.
  {
    name: 'OpenTelemetry conventions',
    fits: has(ATTR.method),
    ignores: ({ scope, kind }) =>
      kind === KIND.server && scope.name === '@modelcontextprotocol/client' ? HOST_ANSWERS : undefined,
    // A client may add its attributes to an agent's span of the tool's execution, and make no span of its own.
    side: ({ kind, name }) =>
      kind <= KIND.internal && name.startsWith('execute_tool ') ? 'client' : undefined,
  },
];

export interface DialectMatch {
  dialect: Dialect;
  method: string;
  tool: string;
  server: string | undefined;
  side: Side | undefined;
}

export function readDialect(span: OtlpSpan): DialectMatch | undefined {
  const dialect = DIALECTS.find(({ fits }) => fits(span));
  const method = (dialect?.method ?? attribute(ATTR.method))(span);
  if (!dialect || !method) return undefined;
  return {
    dialect,
    method,
    tool: dialect.tool?.(span) ?? attribute(ATTR.tool)(span) ?? attribute('mcp.tool.name')(span) ?? '',
    server: dialect.server?.(span),
    side:
      dialect.side?.(span) ??
      (span.kind === KIND.server ? 'server' : span.kind === KIND.client ? 'client' : undefined),
  };
}
