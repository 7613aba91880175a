/** The demo's servers with jobs are the examples themselves, called as an agent would call them. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client, ClientOptions } from '@modelcontextprotocol/client';
import { TasksClientExtension } from '@modelcontextprotocol/client/ext/tasks';
import { logNormal } from './fleet';

export interface JobServer {
  /** This is also the name of the example's file. */
  name: string;
  version: string;
  job: string;
  perSecond: number;
  /** The synthetic history uses these figures, so that it looks like the live jobs. */
  typical: { lengthMs: () => number; limitMs?: number; longestGapMs?: number; observer?: 'server' };
  clientOptions?: ClientOptions;
  /** Starts the nth job and follows it. */
  runJob: (client: Client, nth: number) => Promise<unknown>;
}

type Reply = { id: string; state: string };

async function call(client: Client, name: string, args: Record<string, unknown>): Promise<Reply> {
  return (await client.callTool({ name, arguments: args }, { onprogress: () => {} }))
    .structuredContent as Reply;
}

async function waitUntilDone(client: Client, job: string, first: Reply): Promise<void> {
  for (let reply = first; reply.state === 'pending';)
    reply = await call(client, `wait_for_${job}`, { id: first.id, timeout_seconds: 15 });
}

const tasks = new TasksClientExtension();

export const songLengthMs = (): number => logNormal(40_000, 0.25);

export const JOB_SERVERS: readonly JobServer[] = [
  {
    name: 'music',
    version: '1.0.0',
    job: 'generation',
    perSecond: 0.08,
    typical: { lengthMs: songLengthMs, limitMs: 600_000, longestGapMs: 4_000 },
    async runJob(client, nth) {
      const style = nth % 60 === 0 ? 'drone' : nth % 60 === 5 ? 'opera' : 'slow blues';
      const song = await call(client, 'generate_music', { style });
      if (nth % 20 === 1) return;
      if (style === 'drone')
        void sleep(100_000)
          .then(() => call(client, 'cancel_generation', { id: song.id }))
          .catch(() => {});
      await waitUntilDone(client, 'generation', song);
    },
  },
  {
    name: 'reports',
    version: '2.0.3',
    job: 'report',
    perSecond: 0.1,
    typical: { lengthMs: () => logNormal(21_000, 0.2), limitMs: 600_000, longestGapMs: 2_900 },
    async runJob(client) {
      const report = await call(client, 'render_report', { pages: 10 });
      await Promise.all([call(client, 'preview_report', {}), waitUntilDone(client, 'report', report)]);
    },
  },
  {
    name: 'exports',
    version: '1.0.7',
    job: 'export',
    perSecond: 0.08,
    typical: { lengthMs: () => 15_000 * (0.5 + Math.random()) },
    async runJob(client) {
      const ask = async (name: string, args = {}): Promise<{ id: string; status: string }> => {
        const [item] = (await client.callTool({ name, arguments: args })).content;
        return (
          JSON.parse(item?.type === 'text' ? item.text : '') as { export: { id: string; status: string } }
        ).export;
      };
      const { id } = await ask('create_export');
      await sleep(2_000);
      for (let tool = 'export_status'; (await ask(tool, { export_id: id })).status === 'BUILDING';)
        tool = 'await_export';
    },
  },
  {
    name: 'captions',
    version: '0.4.1',
    job: 'caption_video',
    perSecond: 0.15,
    typical: {
      lengthMs: () => logNormal(12_000, 0.12),
      limitMs: 120_000,
      longestGapMs: 2_900,
      observer: 'server',
    },
    clientOptions: {
      versionNegotiation: { mode: 'auto' },
      capabilities: { elicitation: { form: {} } },
      extensions: [tasks],
    },
    async runJob(_client, nth) {
      const video = `interview-${nth}.${nth % 60 === 4 ? 'rm' : 'mp4'}`;
      const language = nth % 6 === 1 ? undefined : 'en';
      const started = await tasks.callTool({ name: 'caption_video', arguments: { video, language } });
      if (started.kind !== 'task') return;
      await tasks.waitFor(started.task.taskId, {
        async onUpdate({ taskId, status }) {
          if (status !== 'input_required') return;
          // A person takes a while over the form.
          await sleep(40_000);
          await tasks.update(taskId, { language: { action: 'accept', content: { language: 'en' } } });
        },
      });
    },
  },
];
