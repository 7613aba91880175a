/** A stdio server on either TypeScript SDK, with one tool for each way that a call can end. Its one argument is JSON. */
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { instrument } from 'tailwatch-mcp';
import { z } from 'zod';

const { sdk, name, shim, tracesUrl, taskMs } = JSON.parse(process.argv[2]);
const text = (value) => ({ content: [{ type: 'text', text: value }] });
const QUESTION = { message: 'Go on?', requestedSchema: { type: 'object', properties: {} } };
const TASKS = { task_succeeds: text('done'), task_fails: { ...text('no luck'), isError: true } };

async function hang(context) {
  const signal = context.mcpReq?.signal ?? context.signal;
  if (!signal.aborted) await once(signal, 'abort');
  throw signal.reason;
}

function addTools(server, schema) {
  const counted = schema({ count: z.number() });
  server.registerTool('succeeds', {}, () => text('done'));
  server.registerTool('throws', {}, () => Promise.reject(new Error('it broke')));
  server.registerTool('returns_error', {}, () => ({ ...text('no match'), isError: true }));
  server.registerTool('checks_arguments', { inputSchema: counted }, () => text('done'));
  server.registerTool('breaks_schema', { outputSchema: counted }, () => ({
    ...text('many'),
    structuredContent: { count: 'many' },
  }));
  for (const tool of ['passes_deadline', 'outlasts_caller', 'is_cancelled'])
    server.registerTool(tool, {}, hang);
  return shim ? instrument(server, shim) : server;
}

async function serveWithSdk1() {
  const { McpServer } = await import('@modelcontextprotocol/sdk/server/mcp.js');
  const { StdioServerTransport } = await import('@modelcontextprotocol/sdk/server/stdio.js');
  const { InMemoryTaskStore } = await import('@modelcontextprotocol/sdk/experimental/tasks');
  const capabilities = { tasks: { requests: { tools: { call: {} } } } };
  const server = new McpServer({ name, version: '1' }, { taskStore: new InMemoryTaskStore(), capabilities });
  server.registerTool('asks_person', {}, async ({ requestId }) =>
    text((await server.server.elicitInput(QUESTION, { relatedRequestId: requestId })).action),
  );
  for (const [tool, result] of Object.entries(TASKS)) {
    const createTask = async ({ taskStore }) => {
      const task = await taskStore.createTask({ pollInterval: 100 });
      const status = result.isError ? 'failed' : 'completed';
      void sleep(taskMs).then(() => taskStore.storeTaskResult(task.taskId, status, result));
      return { task };
    };
    server.experimental.tasks.registerToolTask(tool, {}, { createTask });
  }
  await addTools(server, (shape) => shape).connect(new StdioServerTransport());
}

async function serveWithSdk2() {
  const { inputRequired, McpServer } = await import('@modelcontextprotocol/server');
  const { serveStdio } = await import('@modelcontextprotocol/server/stdio');
  const { InMemoryTaskStore, TasksExtension } = await import('@modelcontextprotocol/server/ext/tasks');
  const store = new InMemoryTaskStore();
  serveStdio(() => {
    const tasks = new TasksExtension(store);
    const server = new McpServer({ name, version: '1' }, { extensions: [tasks], openTelemetry: !!tracesUrl });
    server.registerTool('asks_person', {}, ({ mcpReq }) =>
      mcpReq.requestState()
        ? text('accept')
        : inputRequired({ inputRequests: { answer: inputRequired.elicit(QUESTION) }, requestState: 'asked' }),
    );
    for (const [tool, result] of Object.entries(TASKS)) {
      server.registerTool(tool, {}, async (context) => {
        const task = await tasks.create(context, { pollIntervalMs: 100 });
        void sleep(taskMs).then(() => store.handle(task.taskId).complete(result));
        return task;
      });
    }
    return addTools(server, z.object);
  });
}

async function traceItself() {
  const { trace } = await import('@opentelemetry/api');
  const { resourceFromAttributes } = await import('@opentelemetry/resources');
  const { SimpleSpanProcessor, TracerProvider } = await import('@opentelemetry/sdk-trace');
  const { OTLPTraceExporter } = await import('@opentelemetry/exporter-trace-otlp-http');
  const spanProcessors = [new SimpleSpanProcessor({ exporter: new OTLPTraceExporter({ url: tracesUrl }) })];
  const resource = resourceFromAttributes({ 'service.name': name });
  trace.setGlobalTracerProvider(new TracerProvider({ resource, spanProcessors }));
}

if (tracesUrl) await traceItself();
await (sdk === 1 ? serveWithSdk1 : serveWithSdk2)();
