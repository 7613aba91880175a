/** A real server with native tasks in its SDK's own form. Over HTTP it prints its address. */
import { randomUUID } from 'node:crypto';
import { createServer } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { instrument } from 'tailwatch-mcp';
import { z } from 'zod';

const { sdk, transport, options, pollMs = 20 } = JSON.parse(process.argv[2]);
const info = { name: 'fixture', version: '1.2.3' };
const TOOLS = ['render', 'hang'];
const shape = {
  ends: z.string(),
  ms: z.number().default(0),
  title: z.string().default(''),
  ttl: z.number().default(600_000),
};
const text = (words, isError) => ({ content: [{ type: 'text', text: words }], isError });
const FORM = { message: 'Go on?', requestedSchema: { type: 'object', properties: {} } };

async function legacy() {
  const { McpServer } = await import('@modelcontextprotocol/sdk/server/mcp.js');
  const tasks = await import('@modelcontextprotocol/sdk/experimental/tasks/index.js');
  const [taskStore, taskMessageQueue] = [new tasks.InMemoryTaskStore(), new tasks.InMemoryTaskMessageQueue()];
  const capabilities = { tasks: { list: {}, cancel: {}, requests: { tools: { call: {} } } } };
  return () => {
    const server = new McpServer(info, { capabilities, taskStore, taskMessageQueue });
    // The request's own store also notifies the caller, which a stateless server cannot.
    async function work({ ends, ms, title }, { taskId }, store = taskStore) {
      await store.updateTaskStatus(taskId, 'working', `Drawing ${title} as ${taskId}`);
      if (ends === 'never') return;
      if (ends === 'asking') {
        await store.updateTaskStatus(taskId, 'input_required');
        await server.server.elicitInput(FORM, { relatedTask: { taskId } });
      }
      await sleep(ms);
      if (ends === 'failed') await store.updateTaskStatus(taskId, 'failed', `No ink for ${title}`);
      else await store.storeTaskResult(taskId, 'completed', text('drawn', ends === 'isError'));
    }
    const config = { inputSchema: shape, execution: { taskSupport: 'optional' } };
    for (const name of TOOLS)
      server.experimental.tasks.registerToolTask(name, config, {
        async createTask(args, extra) {
          if (args.ends === 'throw') throw new Error('The queue is down');
          if (args.ends === 'unstarted') await sleep(60_000, undefined, { signal: extra.signal });
          const task = await extra.taskStore.createTask({ ttl: args.ttl, pollInterval: pollMs });
          work(args, task, transport === 'stateless' ? undefined : extra.taskStore).catch(() => {});
          return { task };
        },
      });
    return server;
  };
}

async function modern() {
  const { McpServer } = await import('@modelcontextprotocol/server');
  const { InMemoryTaskStore, TasksExtension } = await import('@modelcontextprotocol/server/ext/tasks');
  const store = new InMemoryTaskStore();
  async function work({ ends, ms, title }, task) {
    await task.status(`Drawing ${title} as ${task.taskId}`);
    if (ends === 'never') return;
    if (ends === 'asking') await task.requireInput({ go: { method: 'elicitation/create', params: FORM } });
    await sleep(ms);
    if (ends === 'failed') await task.fail({ code: -32603, message: `No ink for ${title}` });
    else await task.complete(text('drawn', ends === 'isError'));
  }
  return () => {
    const tasks = new TasksExtension(store, { defaultPollIntervalMs: pollMs });
    const server = new McpServer(info, { extensions: [tasks] });
    for (const name of TOOLS)
      server.registerTool(name, { inputSchema: z.object(shape) }, async (args, context) => {
        if (args.ends === 'unstarted') await sleep(60_000, undefined, { signal: context.mcpReq.signal });
        const task = await tasks.create(context, { ttlMs: args.ttl });
        work(args, store.handle(task.taskId)).catch(() => {});
        return task;
      });
    return server;
  };
}

const plain = await (sdk === 1 ? legacy() : modern());
const build = () => (options ? instrument(plain(), options) : plain());

async function httpListener() {
  if (sdk === 2) {
    const { toNodeHandler } = await import('@modelcontextprotocol/node');
    return toNodeHandler((await import('@modelcontextprotocol/server')).createMcpHandler(build));
  }
  const { StreamableHTTPServerTransport } =
    await import('@modelcontextprotocol/sdk/server/streamableHttp.js');
  if (transport === 'stateful') {
    const session = new StreamableHTTPServerTransport({ sessionIdGenerator: randomUUID });
    await build().connect(session);
    return (request, response) => session.handleRequest(request, response);
  }
  return async (request, response) => {
    if (request.method !== 'POST') return void response.writeHead(405).end();
    const [server, exchange] = [build(), new StreamableHTTPServerTransport({})];
    response.on('close', () => void server.close());
    await server.connect(exchange);
    await exchange.handleRequest(request, response);
  };
}

if (transport !== 'stdio') {
  const http = createServer(await httpListener());
  http.listen(0, '127.0.0.1', () => console.log(`http://127.0.0.1:${http.address().port}/mcp`));
} else if (sdk === 2) (await import('@modelcontextprotocol/server/stdio')).serveStdio(build);
else {
  const { StdioServerTransport } = await import('@modelcontextprotocol/sdk/server/stdio.js');
  await build().connect(new StdioServerTransport());
}
process.stdin.on('end', () => process.exit());
if (transport !== 'stdio') process.stdin.resume();
