import { Dispatcher } from '../lib/alerts/deliver/dispatcher';
import { EVALUATE_EVERY_MS } from '../lib/alerts/detect/evidence';
import type { Evaluator } from '../lib/alerts/evaluate';
import { send } from '../lib/alerts/message/send';
import { REFRESH_EVERY_MS } from '../lib/alerts/objectives/burn-watch';
import type { Runtime } from '../lib/api/runtime';
import { MINUTE, SECOND } from '../lib/model/time';
import { repeat } from './background';

const DISPATCH_EVERY_MS = 500;
const HEARTBEAT = { everyMs: MINUTE, freshMs: 15 * SECOND };

/** Starts the loops that watch and page, and returns what stops them, last first. */
export function startAlerting(
  { dbIn, ingest, alerting, now, report }: Runtime,
  evaluator: Evaluator,
): (() => unknown)[] {
  const dispatcher = new Dispatcher(dbIn('urgent'), alerting, now, report);
  let beatAt = -Infinity;
  // The heartbeat is sent only while alerts are being evaluated, so that its absence means that nobody would be paged.
  const beat = async (): Promise<void> => {
    const url = alerting.heartbeatUrl;
    if (!url || now() - beatAt < HEARTBEAT.everyMs || now() - evaluator.succeededAt > HEARTBEAT.freshMs)
      return;
    beatAt = now();
    const answer = await send({ url });
    const fault = 'failure' in answer ? answer.failure : answer.status >= 300 && `HTTP ${answer.status}`;
    if (fault) report(`the outgoing heartbeat failed: ${fault}`);
  };
  return [
    () => dispatcher.stop(),
    repeat(DISPATCH_EVERY_MS, () => dispatcher.dispatch(), report),
    repeat(EVALUATE_EVERY_MS, () => evaluator.evaluate(now(), ingest.refusedAt), report),
    repeat(REFRESH_EVERY_MS, () => evaluator.refreshBurns(dbIn('people'), now()), report),
    repeat(SECOND, beat, report),
  ];
}
