import { parseJson } from '../../../protocol/fields';
import { type OtlpSpan, STATUS_ERROR } from '../otlp/span';
import { text } from '../values';
import { type Dialect, HOST_ANSWERS, STOPPED } from './dialect';

const NAME = /^MCP (request|server handle request|client handle request): (\S+)/;

// The request and the response are JSON whose middle may have been cut out, so they are searched and not parsed.
const STRING = String.raw`("(?:[^"\\]|\\.)*")`;
const TOOL = new RegExp(String.raw`"name": ?${STRING}, ?"arguments":`);
const RESULT_TEXT = new RegExp(String.raw`"text": ?${STRING}`);
const RPC_ERROR = new RegExp(String.raw`^\{"code": ?(-?\d+), ?"message": ?${STRING}?`);
const IS_ERROR = /"isError": ?true\}$/;

const unquoted = (json = '""'): string => (parseJson(json) as string | undefined) ?? '';
const roleOf = ({ name }: OtlpSpan): string | undefined => NAME.exec(name)?.[1];

/** The spans of `logfire.instrument_mcp()`. They are all INTERNAL, and only their names tell the sides apart. */
export const logfire: Dialect = {
  name: 'Logfire',
  fits: (span) => span.attributes.has('logfire.span_type') && NAME.test(span.name),
  ignores(span) {
    if (span.attributes.get('logfire.span_type') !== 'span') return 'it only announces a span that has begun';
    return roleOf(span) === 'client handle request' ? HOST_ANSWERS : undefined;
  },
  method: ({ name }) => NAME.exec(name)?.[2],
  tool: ({ attributes }) => unquoted(TOOL.exec(text(attributes, 'request'))?.[1]),
  side: (span) => (roleOf(span) === 'request' ? 'client' : 'server'),
  // A Python 1 caller sends no cancel at its deadline, so the handler finishes as if nothing had happened.
  blindTo: { server: ['timeouts'] },
  failure({ attributes, statusCode }) {
    const response = text(attributes, 'response');
    if (!response) return statusCode === STATUS_ERROR ? undefined : STOPPED;
    const [, code, message] = RPC_ERROR.exec(response) ?? [];
    if (code) return { code: Number(code), type: code, message: unquoted(message) };
    return IS_ERROR.test(response.slice(-20))
      ? { type: 'tool_error', isResult: true, message: unquoted(RESULT_TEXT.exec(response)?.[1]) }
      : undefined;
  },
};
