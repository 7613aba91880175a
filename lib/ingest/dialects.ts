/** Lists how each producer describes an MCP request. To support another, add a row. The first row that fits is used. */
import { ATTR, TOOL_CALL } from '../../protocol/conventions';
import type { SpanRow } from '../store/db/schema';
import { KIND, type OtlpSpan } from './otlp/span';
import { text } from './values';

type Read = (span: OtlpSpan) => string | undefined;

interface Dialect {
  name: string;
  fits: (span: OtlpSpan) => boolean;
  /** `method` and `tool` default to the conventions' attributes, and `side` to the span's kind. */
  method?: Read;
  tool?: Read;
  side?: 'server';
  /** Reads the server's name. Without it, a server's span uses its `service.name`, and a caller's names no server. */
  server?: Read;
  layer?: SpanRow['layer'];
  /** The producer's server spans show neither the server's own timeouts nor its callers'. */
  blind?: boolean;
  /** The producer's status message can be the text of the tool's result. */
  statusIsResult?: boolean;
  /** The producer has already taken the call's arguments out of its error text. */
  hidesArguments?: boolean;
  /** Whether the span shows that its tool exists. */
  registered?: (span: OtlpSpan) => boolean;
}

const attribute =
  (key: string): Read =>
  ({ attributes }) =>
    text(attributes, key).trim() || undefined;
const has =
  (key: string) =>
  ({ attributes }: OtlpSpan): boolean =>
    attributes.has(key);

const FASTMCP_KEY = 'fastmcp.component.key';
const PYTHON_SEND = `MCP send ${TOOL_CALL} `;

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
    blind: true,
    // The key gains its prefix once the tool has been found.
    registered: ({ attributes }) => /^tool:.*@/s.test(text(attributes, FASTMCP_KEY)),
  },
  {
    name: 'Traceloop',
    // Traceloop's spans of other frameworks' tools are INTERNAL, and are left out.
    fits: ({ attributes, kind }) =>
      attributes.get('traceloop.span.kind') === 'tool' && (kind === KIND.client || kind === KIND.server),
    method: () => TOOL_CALL,
    tool: attribute('traceloop.entity.name'),
    blind: true,
    statusIsResult: true,
  },
  {
    name: 'agentgateway',
    fits: has('mcp.target'),
    server: attribute('mcp.target'),
    layer: 'proxy',
    blind: true,
  },
  {
    name: 'Sentry',
    fits: (span) => has('mcp.server.name')(span) && (has('sentry.op')(span) || has('sentry.origin')(span)),
    side: 'server',
    server: attribute('mcp.server.name'),
    blind: true,
  },
  {
    name: 'ToolHive',
    fits: has('mcp.server.name'),
    server: attribute('mcp.server.name'),
    layer: 'proxy',
    blind: true,
  },
  {
    name: 'Shinzo',
    fits: (span) => has('mcp.tool.name')(span) && span.kind <= KIND.internal,
    side: 'server',
    blind: true,
  },
  {
    name: 'Python SDK',
    fits: (span) => span.kind === KIND.client && span.name.startsWith(PYTHON_SEND) && has(ATTR.method)(span),
    tool: (span) => attribute(ATTR.tool)(span) ?? span.name.slice(PYTHON_SEND.length),
  },
  // The TypeScript, Python and C# SDKs follow the conventions.
  { name: 'OpenTelemetry conventions', fits: has(ATTR.method) },
];

export interface DialectMatch {
  dialect: Dialect;
  method: string;
  tool: string;
  server: string | undefined;
  side: 'server' | 'client' | undefined;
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
      dialect.side ??
      (span.kind === KIND.server ? 'server' : span.kind === KIND.client ? 'client' : undefined),
  };
}
