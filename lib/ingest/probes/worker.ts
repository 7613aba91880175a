/** The process in which probes run. It answers each of its parent's messages, and ends when its parent lets go. */
import { setMaxListeners } from 'node:events';
import type { ProbeAnswer, ProbeOrder } from './probe-process';
import { runProbe } from './run-probe';
import { StallMeter } from './stalls';

const stopping = new AbortController();
setMaxListeners(0, stopping.signal);
const running = new Set<Promise<void>>();
const stalls = new StallMeter(Date.now);
setInterval(() => stalls.read(), 200);

async function answer({ id, probe, first }: ProbeOrder): Promise<void> {
  const outcome = await stalls.unlessStalled(() => runProbe(probe, first, stopping.signal));
  if (process.connected) process.send?.({ id, outcome } satisfies ProbeAnswer);
}

process.on('message', (order: ProbeOrder) => {
  const work = answer(order).finally(() => running.delete(work));
  running.add(work);
});
// A terminal signals the whole group, and sessions must still be ended.
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => {});
process.on('disconnect', () => {
  stopping.abort();
  void Promise.allSettled(running).then(() => process.exit());
});
