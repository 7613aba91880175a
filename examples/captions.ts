/** A native task on SDK 2.x. The shim is told nothing about it, and the dashboard shows it as a job. */
import { setTimeout as sleep } from 'node:timers/promises';
import { McpServer } from '@modelcontextprotocol/server';
import { InMemoryTaskStore, TasksExtension } from '@modelcontextprotocol/server/ext/tasks';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import { instrument } from 'tailwatch-mcp';
import { z } from 'zod';

const SCENE_MS = Number(process.env.SCENE_MS) || 2_000;
const SCENES = 6;

const store = new InMemoryTaskStore();

async function caption(
  task: ReturnType<typeof store.handle>,
  video: string,
  language?: string,
): Promise<void> {
  if (!language) {
    const requestedSchema = { type: 'object', properties: { language: { type: 'string' } } } as const;
    const params = { message: 'Which language is spoken?', requestedSchema };
    await task.requireInput({ language: { method: 'elicitation/create', params } });
  }
  for (let scene = 1; scene <= SCENES; scene++) {
    await task.status(`scene ${scene} of ${SCENES}`);
    await sleep(SCENE_MS * (0.5 + Math.random()), undefined, { signal: task.signal });
    if (scene === 3 && video.endsWith('.rm')) throw new Error(`The sound of ${video} cannot be decoded`);
  }
  await task.complete({ content: [{ type: 'text', text: `Captioned ${SCENES} scenes.` }] });
}

serveStdio(() => {
  const tasks = new TasksExtension(store, { defaultPollIntervalMs: SCENE_MS });
  const server = new McpServer({ name: 'captions', version: '0.4.1' }, { extensions: [tasks] });
  instrument(server, { timeoutMs: 5_000, taskTimeoutMs: 120_000 });

  const inputSchema = z.object({ video: z.string(), language: z.string().optional() });
  server.registerTool('caption_video', { inputSchema }, async ({ video, language }, ctx) => {
    const created = await tasks.create(ctx);
    const task = store.handle(created.taskId);
    caption(task, video, language).catch(({ message }: Error) => task.fail({ code: -32603, message }));
    return created;
  });
  return server;
});
