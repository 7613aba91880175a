/** Each SDK's own task client, behind one set of names. */
import { TasksClientExtension } from '@modelcontextprotocol/client/ext/tasks';
import { CallToolResultSchema, CreateTaskResultSchema } from '@modelcontextprotocol/sdk/types.js';
import { connect } from './harness';
import { startJobServer, withJobs } from './job-harness';

export const DECLARES_TASKS = { capabilities: { tasks: { list: {}, cancel: {} } } };

export function legacyTasks(client) {
  const { tasks } = client.experimental;
  const create = (name, args = {}, options = {}) =>
    client.request({ method: 'tools/call', params: { name, arguments: args } }, CreateTaskResultSchema, {
      task: {},
      ...options,
    });
  return {
    create,
    start: async (...args) => (await create(...args)).task,
    get: (id) => tasks.getTask(id),
    cancel: (id) => tasks.cancelTask(id),
    result: (id, options) => tasks.getTaskResult(id, CallToolResultSchema, options),
    list: (cursor) => tasks.listTasks(cursor),
  };
}

export function modernTasks(extension) {
  return {
    async start(name, args = {}) {
      const { task, result } = await extension.callTool({ name, arguments: args });
      if (!task) throw new Error(result.content[0].text);
      return task;
    },
    get: (id) => extension.get(id),
    cancel: (id) => extension.cancel(id),
    result: async (id) => (await extension.waitFor(id)).result,
    update: (id) => extension.update(id, {}),
  };
}

async function withTasks(setup, open) {
  const extension = new TasksClientExtension();
  const clientOptions = setup.sdk === 1 ? DECLARES_TASKS : { extensions: [extension] };
  const peer = await open({ ...setup, clientOptions });
  return { ...peer, tasks: setup.sdk === 1 ? legacyTasks(peer.client) : modernTasks(extension) };
}

export const startTaskServer = (setup) => withTasks({ sdk: 1, ...setup }, startJobServer);

export const connectForTasks = (setup, url) =>
  withTasks(setup, async (all) => withJobs(await connect(all, url)));
