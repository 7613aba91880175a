import type { z } from 'zod';
import { keysWith } from '../../model/collections';
import { RequestError } from '../../model/errors';
import { newId } from '../../model/ids';
import { flag, object, text } from '../../model/shapes';
import { iso } from '../../model/time';
import type { Db } from '../../store/db/database';
import { typeOf } from '../channels';
import type { Notice } from '../message/notice';
import { timeoutSpike } from '../rules/timeout-spike';
import type { AlertSetup } from '../settings/setup';
import { readChannels } from '../settings/stored';
import type { AlertFacts } from '../state/facts';
import { attempt, LEASE_MS } from './dispatcher';
import { enqueue, recordAttempt } from './outbox';

function testNotice(baseUrl: string, now: number): Notice {
  const [key, at, url] = [newId(), iso(now), `${baseUrl}/alerts/channels`];
  const facts: AlertFacts = {
    id: key,
    server: 'tailwatch-test',
    environment: 'default',
    state: 'firing',
    rule: timeoutSpike.name,
    rules: [timeoutSpike.name],
    severity: 'critical',
    escalated: false,
    summary: 'This is a test of the channel. Nothing is wrong.',
    ...keysWith(null, 'tool', 'baseline', 'resolvedAt', 'version'),
    count: 0,
    of: 0,
    since: at,
    firedAt: at,

    url,
  };
  return { type: 'alert.test', timestamp: at, key, repeat: false, alerts: [facts], url };
}

export const testResultSchema = object({ delivered: flag, result: text });
export type TestResult = z.infer<typeof testResultSchema>;

/** Sends a test message once, and says how that went. */
export async function tryChannel(
  db: Db,
  setup: AlertSetup,
  id: string,
  now: () => number,
): Promise<TestResult> {
  const channel = (await readChannels(db, setup)).find((one) => one.id === id);
  if (!channel) throw new RequestError(404, 'there is no channel with this id');
  const notice = testNotice(setup.baseUrl, now());
  const [delivery] = await enqueue(db, [{ channel, notice }], now(), now() + LEASE_MS);
  const report = await attempt(channel, delivery!, now);
  const delivered = report.state === 'delivered';
  await recordAttempt(db, delivery!, { ...report, state: delivered ? 'delivered' : 'failed' }, now());
  const { resolveTestAfterMs } = typeOf(channel);
  if (delivered && resolveTestAfterMs !== undefined) {
    const resolved: Notice = { ...notice, type: 'alert.resolved' };
    await enqueue(db, [{ channel, notice: resolved }], now(), now() + resolveTestAfterMs);
  }
  return { delivered, result: report.result };
}
