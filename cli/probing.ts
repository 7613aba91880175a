import type { Runtime } from '../lib/api/runtime';
import { Prober, START_EVERY_MS, SYNC_EVERY_MS } from '../lib/ingest/probes/prober';
import { repeat } from './background';

/** Starts the loops that probe servers, and returns what stops them, last first. */
export async function startProbing({
  dbIn,
  alerting,
  runProbe,
  now,
  report,
}: Runtime): Promise<(() => unknown)[]> {
  const prober = new Prober(dbIn('urgent'), alerting, runProbe, now, report);
  // The first page and the first round of alerts already know which servers have a probe.
  await prober.sync().catch(report);
  return [
    () => prober.stop().catch(report),
    repeat(SYNC_EVERY_MS, () => prober.sync(), report),
    repeat(START_EVERY_MS, async () => prober.startDue(), report),
  ];
}
