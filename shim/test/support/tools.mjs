/** The tools of the test server, the same on both SDK lines. */
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { reporter, toToolError } from 'tailwatch-mcp';
import { z } from 'zod';

const text = (value) => ({ content: [{ type: 'text', text: value }] });
const signalOf = (context) => context.mcpReq?.signal ?? context.signal;

// Gates let a test decide when a handler moves on, so that nothing depends on timing.
const gates = new Map();
export function gate(name) {
  if (!gates.has(name)) {
    let open;
    gates.set(name, { opened: new Promise((resolve) => (open = resolve)), open });
  }
  return gates.get(name);
}
export const seen = { runs: 0, started: 0, aborts: [] };

function watch(context) {
  const signal = signalOf(context);
  seen.started++;
  const note = () => seen.aborts.push(signal.reason?.name ?? String(signal.reason));
  // A cancellation can arrive in the same read as its request, before the handler starts.
  if (signal.aborted) note();
  else signal.addEventListener('abort', note);
  return signal;
}

export const TOOLS = {
  echo: [{ value: z.string() }, ({ value }) => text(`MARKER-RESULT ${value}`)],
  open: [{ gate: z.string() }, (args) => text(String(gate(args.gate).open()))],
  seen: [{}, () => text(JSON.stringify(seen))],

  /** Does as it is told, so that one tool's breaker can meet every kind of ending. */
  act: [
    {
      how: z.string(),
      status: z.number().optional(),
      ms: z.number().optional(),
      secret: z.string().optional(),
    },
    async ({ how, status, ms, secret }, context) => {
      seen.runs++;
      const error = Object.assign(
        new Error(`upstream said no${secret ? ` to ${secret}, token=hunter2hunter2` : ''}`),
        { status },
      );
      if (ms) await sleep(ms);
      if (how === 'throw') throw error;
      if (how === 'convert') return toToolError(error);
      if (how === 'soft') return { ...text('MARKER-RESULT no match'), isError: true };
      if (how === 'hang') {
        const signal = watch(context);
        if (!signal.aborted) await once(signal, 'abort');
        throw signal.reason;
      }
      return text('done');
    },
  ],

  /** Ignores its signal. */
  stubborn: [
    { gate: z.string() },
    async (args, context) => {
      watch(context);
      await gate(args.gate).opened;
      return text('late');
    },
  ],

  /** Blocks the event loop, with or without using the CPU, and then never ends. */
  block: [
    { how: z.string(), ms: z.number() },
    ({ how, ms }) => {
      if (how === 'sleep') Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
      else for (const until = Date.now() + ms; Date.now() < until;);
      return new Promise(() => {});
    },
  ],

  /** Reports page N, then waits at the gate `${gate}N`. */
  pages: [
    { total: z.number(), gate: z.string().optional(), viaSdk: z.boolean().optional() },
    async ({ total, gate: name, viaSdk }, context) => {
      const progressToken = (context.mcpReq ?? context)._meta?.progressToken;
      const notify = context.mcpReq?.notify ?? context.sendNotification;
      for (let progress = 1; progress <= total; progress++) {
        const update = { progress, total, message: `page ${progress} of ${total}` };
        if (viaSdk) await notify({ method: 'notifications/progress', params: { progressToken, ...update } });
        else await reporter(context).progress(update);
        if (name) await gate(name + progress).opened;
      }
      return text('rendered');
    },
  ],

  stream: [
    { gate: z.string() },
    async (args, context) => {
      const { partial, progress } = reporter(context);
      for (let at = 0; at < 20; at++)
        if (at === 10) void progress({ progress: 1, total: 2 });
        else void partial(`MARKER-PARTIAL ${at}`);
      await gate(args.gate).opened;
      return text('streamed');
    },
  ],
};
