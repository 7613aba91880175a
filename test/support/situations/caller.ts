/** A real client of either SDK line that can bring about each way in which a call ends. */
import { setTimeout as sleep } from 'node:timers/promises';
import { Client as ClientV2 } from '@modelcontextprotocol/client';
import { TasksClientExtension } from '@modelcontextprotocol/client/ext/tasks';
import { StdioClientTransport as StdioV2 } from '@modelcontextprotocol/client/stdio';
import { Client as ClientV1 } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport as StdioV1 } from '@modelcontextprotocol/sdk/client/stdio.js';
import { ElicitRequestSchema } from '@modelcontextprotocol/sdk/types.js';

const INFO = { name: 'table', version: '1' };
const ELICITATION = { elicitation: { form: {} } };

function legacyCaller(answer) {
  const client = new ClientV1(INFO, { capabilities: { ...ELICITATION, tasks: {} } });
  client.setRequestHandler(ElicitRequestSchema, answer);
  return {
    client,
    Transport: StdioV1,
    call: (name, args, options) => client.callTool({ name, arguments: args }, undefined, options),
    async runTask(name) {
      const messages = client.experimental.tasks.callToolStream({ name, arguments: {} }, undefined, {
        // Without a ttl, Python's `mcp` answers in a shape that this client refuses.
        task: { ttl: 600_000 },
      });
      const types = [];
      for await (const { type } of messages) types.push(type);
      return types.includes('taskCreated');
    },
  };
}

function modernCaller(answer) {
  const tasks = new TasksClientExtension();
  const client = new ClientV2(INFO, {
    capabilities: ELICITATION,
    versionNegotiation: { mode: 'auto' },
    extensions: [tasks],
  });
  client.setRequestHandler('elicitation/create', answer);
  return {
    client,
    Transport: StdioV2,
    call: (name, args, options) => client.callTool({ name, arguments: args }, options),
    async runTask(name) {
      const { task } = await tasks.callTool({ name, arguments: {} });
      return Boolean(await tasks.waitFor(task.taskId));
    },
  };
}

/** Starts `command` as a stdio server, and lists its tools as a host does. Its person answers after `answerMs`. */
export async function connectCaller({ sdk, command: [command, ...args], env, answerMs, prepare }) {
  const answer = () => sleep(answerMs, { action: 'accept', content: {} });
  const { Transport, ...caller } = (sdk === 1 ? legacyCaller : modernCaller)(answer);
  prepare?.(caller.client);
  await caller.client.connect(new Transport({ command, args, env, stderr: 'ignore' }));
  await caller.client.listTools();
  return caller;
}
