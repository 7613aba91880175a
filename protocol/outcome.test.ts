import { describe, expect, test } from 'vitest';
import { readOutcome } from './outcome';

const read = (failure) => {
  const { outcome, cause, status } = readOutcome({ side: 'server', tool: 'pay', ...failure });
  return [outcome, cause, status].filter(Boolean).join(' ');
};

const [UNKNOWN, ARGUMENTS, CALLER] = [
  'caller_error unknown_tool',
  'caller_error bad_arguments',
  'caller_error',
];
const CAPABILITY = 'caller_error missing_capability';
const [BROKEN, EXCEPTION] = ['error broken_result', 'error exception'];
const invalid = (title) =>
  `1 validation error for ${title}\namount\n  Input should be a valid integer, unable to parse string as an integer [type=int_parsing, input_value='x', input_type=str]`;
const TIMED_OUT = "Tool 'pay' execution timed out after 0.1s";

/** The texts of `isError` results. Those marked "source" were read in the SDK's source, and the rest came from live servers. */
const RESULTS = {
  'TypeScript 1 and 2, source': [
    ['MCP error -32602: Tool pay not found', UNKNOWN],
    ['MCP error -32602: Tool pay disabled', CALLER],
    [
      'MCP error -32602: Input validation error: Invalid arguments for tool pay: Required at amount',
      ARGUMENTS,
    ],
    ['Invalid arguments for tool pay: arguments contain more than the maximum of 10 elements', ARGUMENTS],
    [
      'MCP error -32602: Output validation error: Tool pay has an output schema but no structured content was provided',
      BROKEN,
    ],
    ['Output validation error: Invalid structured content for tool pay: n: Invalid input', BROKEN],
    ["MCP error -32601: Tool pay requires task augmentation (taskSupport: 'required')", CALLER],
    [
      'A task requires a 2026-07-28 request that declares the "io.modelcontextprotocol/tasks" extension; it is not served on 2025-11-25',
      CAPABILITY,
    ],
    ['Missing required client capabilities: sampling', CAPABILITY],
    ['Client does not support form elicitation.', CAPABILITY],
    ['MCP error -32001: Request timed out', 'error'],
    ['Connection closed', 'error'],
  ],
  'mcp 1.28, low-level': [
    ["Input validation error: 'x' is not of type 'integer'", ARGUMENTS],
    ["Output validation error: 'x' is not of type 'integer'", BROKEN],
    ['Output validation error: outputSchema defined but no structured output returned', BROKEN],
    [invalid('Row'), EXCEPTION],
    ['db down', 'error'],
  ],
  "mcp 1.28's FastMCP": [
    ['Unknown tool: pay', UNKNOWN],
    [`Error executing tool pay: ${invalid('payArguments')}`, ARGUMENTS],
    [`Error executing tool pay: ${invalid('other_fnArguments')}`, ARGUMENTS],
    [`Error executing tool Pay: ${invalid('PayArguments')}`, ARGUMENTS],
    [`Error executing tool pay: ${invalid('payOutput')}`, BROKEN],
    [`Error executing tool pay: ${invalid('SearchArguments')}`, EXCEPTION],
    [
      "Error executing tool pay: Server error '503 Service Unavailable' for url 'http://a/'",
      `${EXCEPTION} 503`,
    ],
    // It words a `ToolError` and a crash alike.
    ['Error executing tool pay: db down', 'error'],
  ],
  'fastmcp 3.1': [
    ["Unknown tool: 'pay'", UNKNOWN],
    [invalid('call[other_fn]'), ARGUMENTS],
    [invalid('Row'), EXCEPTION],
    [`Error calling tool 'pay': ${TIMED_OUT}`, 'timeout'],
    ["Error calling tool 'pay': db down", EXCEPTION],
    ["Error calling tool 'pay'", EXCEPTION],
    ["Error calling tool 'pay': Client error '404 Not Found' for url 'http://a/'", `${EXCEPTION} 404`],
    ['Rate limited by upstream API, please retry later', `${EXCEPTION} 429`],
    ['Upstream request timed out, please retry', EXCEPTION],
    ['no funds', 'error'],
  ],
  'fastmcp 3.1, with its error middleware': [
    ["Not found: Unknown tool: 'pay'", UNKNOWN],
    [`Internal error: ${invalid('call[pay]')}`, ARGUMENTS],
    [`Internal error: Error calling tool 'pay': ${TIMED_OUT}`, 'timeout'],
    ["Invalid params: Error calling tool 'pay': bad", EXCEPTION],
    ['Internal error: no funds', 'error'],
  ],
  'Python, source': [
    ["Error calling tool 'pay': Tool 'pay' requires task-augmented execution", CAPABILITY],
    ['This tool does not support task-augmented invocation', CAPABILITY],
    ["Error calling tool 'pay': Elicitation not supported", CAPABILITY],
    [
      "Error calling tool 'pay': 503 Server Error: Service Unavailable for url: http://a/",
      `${EXCEPTION} 503`,
    ],
    ['Unexpected return type from tool: int', BROKEN],
  ],
  'Go, Java and C#, source': [
    ['validating "arguments": validating root: required: missing properties', ARGUMENTS],
    ['input schema validation failed: /amount: got string', ARGUMENTS],
    ['output schema validation failed: /n: got string', BROKEN],
    ['Tool (pay) input validation failed: Validation failed: JSON schema validation errors: []', ARGUMENTS],
    ['Tool (pay) output validation failed: Validation failed: JSON schema validation errors: []', BROKEN],
    [
      'Response missing structured content which is expected when calling tool with non-empty outputSchema',
      BROKEN,
    ],
    ["An error occurred invoking 'pay'.", 'error'],
  ],
};

describe.each(Object.entries(RESULTS))('%s', (_, rows) => {
  test.each(rows)('%j is read as %s by the server and its caller', (message, expected) => {
    expect(['server', 'client'].map((side) => read({ side, isResult: true, message }))).toEqual([
      expected,
      expected,
    ]);
  });
});

test.each([
  [-32602, 'Tool pay not found', UNKNOWN],
  [-32602, 'MCP error -32602: Invalid tools/call result: []', BROKEN],
  [-32602, 'MCP error -32602: Invalid structured content for tool pay: []', BROKEN],
  [-32602, "Structured content does not match the tool's output schema: data/n must be integer", BROKEN],
  [-32602, 'Failed to validate structured content: no', BROKEN],
  [-32600, 'MCP error -32600: Tool pay has an output schema but did not return structured content', BROKEN],
  [undefined, "Invalid structured content returned by tool pay: 'x' is not of type 'integer'", BROKEN],
  [undefined, 'Tool call result validation failed: no', BROKEN],
  [0, 'validating tool output: validating root: type', BROKEN],
  [0, 'Unknown prompt: greet', CALLER],
  ...[-32700, -32600, -32601, -32602, -32002, -32020, -32022].map((code) => [code, 'no', CALLER]),
  [-32021, 'no', CAPABILITY],
  [-32002, 'Resource unavailable', 'error'],
  [-32603, 'Request timed out.', 'error'],
  [-32042, 'URL elicitation required', 'ok'],
])('the error %s %j is read as %s', (code, message, expected) => {
  expect(['server', 'client'].map((side) => read({ side, code, message }))).toEqual([expected, expected]);
});

test.each([
  [{ code: -32001, message: 'MCP error -32001: Request timed out' }, 'client_timeout'],
  [{ code: -32001, message: 'MCP error -32001: Maximum total timeout exceeded' }, 'client_timeout'],
  [
    { code: -32001, message: 'MCP error -32001: TimeoutError: The operation was aborted due to timeout' },
    'client_timeout',
  ],
  [{ code: -32001, message: "Request 'tools/call' timed out" }, 'client_timeout'],
  [
    { code: 408, message: 'Timed out while waiting for response to ClientRequest. Waited 1.0 seconds.' },
    'client_timeout',
  ],
  [{ type: 'REQUEST_TIMEOUT' }, 'client_timeout'],
  [{ type: 'REQUEST_TIMEOUT', aborted: 'cancel' }, 'cancelled'],
  [{ code: -32001, message: 'MCP error -32001: AbortError: This operation was aborted' }, 'cancelled'],
  [{ code: -32001, message: 'MCP error -32001: Session not found', aborted: false }, 'error'],
  [{ code: -32000, message: 'MCP error -32000: Connection closed' }, 'lost'],
  [{ type: 'CONNECTION_CLOSED' }, 'lost'],
  [{ type: 'INVALID_RESULT' }, BROKEN],
])("a client's own %j is read as %s", (failure, expected) => {
  expect(read({ side: 'client', ...failure })).toBe(expected);
});

test.each([
  [{ entered: true, message: "Input validation error: 'x' is not of type 'integer'" }, 'error'],
  [{ entered: true, message: 'MCP error -32602: no' }, 'error'],
  [{ entered: true, code: -32021 }, CAPABILITY],
  [{ message: "Unknown tool: 'another'" }, 'error'],
  [{ unlisted: true, message: 'No such thing' }, UNKNOWN],
  [{ unlisted: true, fromUpstream: true }, 'error'],
  [{ unlisted: true, message: "Error calling tool 'pay'" }, EXCEPTION],
  [{ lacksTask: true, message: "Error calling tool 'pay'" }, CALLER],
  [{ lacksTask: true, side: 'client', isResult: false, code: -32000, message: 'Connection closed' }, 'lost'],
  [
    {
      message: "Error calling tool 'pay'",
      traceback: `  raise\nmcp.shared.exceptions.McpError: ${TIMED_OUT}\n\nThe above`,
    },
    'timeout',
  ],
  [{ connecting: true, code: -32601 }, 'error'],
  [{ connecting: true, code: -32022 }, CALLER],
])('%j is read as %s', (failure, expected) => {
  expect(read({ isResult: true, ...failure })).toBe(expected);
});
