import { TOOL_CALL } from '../../../protocol/conventions';
import { KIND, type OtlpSpan, STATUS_UNSET } from '../otlp/span';
import { text } from '../values';
import { attribute, type Dialect, STOPPED } from './dialect';

const isTool = ({ attributes }: OtlpSpan): boolean => attributes.get('traceloop.span.kind') === 'tool';

/** A FastMCP server's span has its name, with this ending, as its workflow. */
const serverOf = ({ attributes }: OtlpSpan): string | undefined =>
  /^(.+)\.mcp$/s.exec(text(attributes, 'traceloop.workflow.name'))?.[1];

export const traceloop: Dialect = {
  name: 'Traceloop',
  // Traceloop's spans of other frameworks' tools are INTERNAL, and are left out.
  fits: (span) => isTool(span) && (span.kind === KIND.client || span.kind === KIND.server),
  method: () => TOOL_CALL,
  tool: attribute('traceloop.entity.name'),
  blindTo: { server: ['timeouts'] },
  statusIsResult: true,
  isUnlinked: true,
};

/** In Python its MCP spans are INTERNAL too, and only their scope tells them from the others. */
export const traceloopPython: Dialect = {
  ...traceloop,
  fits: (span) => isTool(span) && /^opentelemetry\.instrumentation\.mcp\b/.test(span.scope.name),
  side: (span) => (serverOf(span) ? 'server' : 'client'),
  server: serverOf,
  // It marks every success and every failure, and misses only a cancel.
  failure: ({ attributes, statusCode }) =>
    statusCode === STATUS_UNSET && !attributes.has('error.type') ? STOPPED : undefined,
};
