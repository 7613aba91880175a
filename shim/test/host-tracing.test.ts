import { afterEach, expect, test } from 'vitest';
import { cleanUp } from './support/harness';
import { startReceiver } from './support/receiver';
import { EVERYWHERE, runTracedApp } from './support/traced';

afterEach(cleanUp);

/** The one thing that the shim adds, to the SDK's own spans, so that the dashboard counts a call once. */
const unmarked = (spans) =>
  spans.map((span) => ({ ...span, attributes: { ...span.attributes, 'tailwatch.role': undefined } }));

test.each([
  { tracer: 'sentry', sdk: 1 },
  { tracer: 'sentry', sdk: 1, shimFirst: true },
  { tracer: 'sentry', sdk: 2 },
  { tracer: 'sentry', sdk: 2, shimFirst: true },
  { tracer: 'otel', sdk: 1 },
  { tracer: 'otel', sdk: 2, builtIn: ['servers'] },
  { tracer: 'otel', sdk: 2, builtIn: ['servers', 'clients'] },
])('an application exports the same spans with the shim as without: %j', async (setup) => {
  const receiver = await startReceiver();
  const [plain, shimmed] = await Promise.all(
    [[], EVERYWHERE].map((parts) => runTracedApp({ ...setup, shimmed: parts, endpoint: receiver.endpoint })),
  );
  expect(setup.builtIn ? unmarked(shimmed.spans) : shimmed.spans).toEqual(plain.spans);
  const paths = shimmed.spans.map(({ path }) => path);
  expect(paths.filter((path) => path.includes('query for'))).toHaveLength(6);
  expect(paths.join()).not.toContain('NOT EXPORTED');
  expect(shimmed.stderr).toBe('');
  if (setup.tracer === 'sentry') {
    expect(shimmed.spans.find(({ name }) => name === 'tools/call throws')).toMatchObject({
      status: 'internal_error',
      attributes: { tenant: 'throws' },
    });
  }

  const sideOf = (tool, kind) => receiver.calls(tool).find((span) => span.kind === kind);
  const under = ({ traceId, spanId }) => ({ traceId, parentSpanId: spanId });
  for (const tool of ['untraced', 'throws', 'relays', 'by_hand', 'from_handler', 'from_span', 'from_job'])
    expect(sideOf(tool, 2)).toMatchObject(under(sideOf(tool, 3)));
  expect(sideOf('from_handler', 3)).toMatchObject(under(sideOf('relays', 2)));
  expect(sideOf('from_span', 3)).toMatchObject(under(sideOf('relays', 2)));
  expect(sideOf('from_job', 3)).toMatchObject(under(sideOf('start_task', 2)));
  expect(receiver.raw).not.toContain('tenant');
});

test("a server without the shim gets the span of the caller's application as its parent", async () => {
  const { endpoint } = await startReceiver();
  const setup = { tracer: 'otel', sdk: 2, builtIn: ['servers'], shimmed: ['clients', 'front'], endpoint };
  const { spans } = await runTracedApp(setup);
  expect(spans.map(({ path }) => path).filter((path) => path.includes('query for from'))).toEqual([
    'tools/call relays > step > tools/call from_span > query for from_span',
    'tools/call relays > tools/call from_handler > query for from_handler',
    'tools/call start_task > job > tools/call from_job > query for from_job',
  ]);
});
