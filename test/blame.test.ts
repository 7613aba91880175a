/** Whose word counts when the spans of one call disagree about who is to blame. */
import { describe, expect, test } from 'vitest';
import { BROKEN_RESULT } from '../protocol/outcome';
import { attributes, group, id, span } from './support/spans';
import { ENGINES, NOW, occurred, useStore } from './support/store';

const failed = (message?) => ({ status: { code: 2, message } });
const guard = (outcome, fields = {}) => ({
  ...fields,
  kind: 3,
  outcome,
  with: { 'tailwatch.server.name': 'docs', ...fields.with },
});
const FOUND_BROKEN = guard('error', {
  ...failed(BROKEN_RESULT.text),
  with: { 'error.type': BROKEN_RESULT.type },
});
const SDK_FOUND_BROKEN = {
  kind: 3,
  ...failed('Invalid tools/call result: MARKER'),
  with: { 'rpc.response.status_code': '-32602' },
};
const MASKED_TIMEOUT = {
  ...failed(),
  with: { 'fastmcp.server.name': 'docs' },
  events: [
    {
      name: 'exception',
      attributes: attributes({
        'exception.type': 'fastmcp.exceptions.ToolError',
        'exception.message': "Error calling tool 'search'",
        'exception.stacktrace':
          "Traceback MARKER\nmcp.shared.exceptions.McpError: Tool 'search' execution timed out after 0.1s\n",
      }),
    },
  ],
};
const shim = (outcome) => ({ outcome, with: { 'tailwatch.server.name': 'docs' } });
const BY_CODE = { with: { 'rpc.response.status_code': '-32602' } };
const IS_ERROR = { ...failed(), with: { 'error.type': 'tool_error' } };

describe.each(ENGINES)('blame on %s', (engine) => {
  const store = useStore(engine);

  test.each([
    [
      'a broken result that the shim took for a success',
      FOUND_BROKEN,
      shim('ok'),
      'error',
      BROKEN_RESULT.text,
    ],
    ["a broken result under a caller's code", FOUND_BROKEN, BY_CODE, 'error', BROKEN_RESULT.text],
    ["the same in the SDK's own spans", SDK_FOUND_BROKEN, BY_CODE, 'error', BROKEN_RESULT.text],
    ['bad arguments that an SDK took for an error', guard('caller_error'), IS_ERROR, 'caller_error', null],
    ['an error that the shim saw in the handler', guard('caller_error'), shim('error'), 'error', null],
    [
      "FastMCP's masked timeout",
      guard('error'),
      MASKED_TIMEOUT,
      'timeout',
      'ToolError: Error calling tool …',
    ],
  ])('%s, in either order', async (_, outer, inner, outcome, error) => {
    for (const isReversed of [false, true]) {
      const [end, traceId, spanId] = [NOW - 1_000, id(16), id(8)];
      const groups = [
        group([span({ end, traceId, spanId, ...outer })], 'agent'),
        group([span({ end, traceId, parentSpanId: spanId, ...inner })], 'docs'),
      ];
      for (const one of isReversed ? groups.toReversed() : groups)
        await store.post(JSON.stringify({ resourceSpans: [one] }));
    }
    expect(occurred(await store.server())).toEqual({ [outcome]: 2 });
    expect(await store.rows('select error from spans where call_outcome is not null')).toEqual([
      { error },
      { error },
    ]);
    expect(await store.dump()).not.toContain('MARKER');
  });
});
