import { TOOL_CALL } from '../../../protocol/conventions';
import { text } from '../values';
import { attribute, type Dialect } from './dialect';

const TOOL = 'spring.ai.tool.definition.name';

/** Spring AI traces the calls that a model makes to any tool, and nothing in an MCP server. */
export const springAi: Dialect = {
  name: 'Spring AI',
  fits: ({ attributes }) => attributes.has(TOOL),
  // Nothing says where a tool lives. But a schema that Spring made from Java code is indented, and an MCP tool's never is.
  ignores: ({ attributes }) =>
    /^\{\s/.test(text(attributes, 'spring.ai.tool.definition.schema'))
      ? "it is a call to one of the application's own tools"
      : undefined,
  method: () => TOOL_CALL,
  tool: attribute(TOOL),
  side: () => 'client',
  // It turns these into a result for the model before the span ends.
  blindTo: { client: ['timeouts', 'toolErrors'] },
};
