import type { z } from 'zod';
import { keysWith } from '../../model/collections';
import { RequestError } from '../../model/errors';
import { newId } from '../../model/ids';
import { flag, object, text } from '../../model/shapes';
import { iso } from '../../model/time';
import type { Db } from '../../store/db/database';
import type { Notice } from '../message/notice';
import { timeoutSpike } from '../rules/timeout-spike';
import type { AlertSetup } from '../settings/setup';
import { readChannels } from '../settings/stored';
import { channelStateOf } from '../state/draft';
import type { AlertFacts } from '../state/facts';
import { changeAlerting, isPending, readChannelStates } from '../state/store-state';
import { sendOnce } from './dispatcher';
import { newDelivery } from './plan';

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
    ...keysWith(null, 'tool', 'baseline', 'resolvedAt', 'resolution', 'cause', 'version'),
    ...keysWith(null, 'acknowledgedAt', 'acknowledgedBy', 'resolvedBy', 'owner', 'runbook'),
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
  const { revision } = channelStateOf({ channels: await readChannelStates(db) }, id);
  const channel = (await readChannels(db, setup)).find((one) => one.id === id);
  if (!channel) throw new RequestError(404, 'there is no channel with this id');
  const notice = testNotice(setup.baseUrl, now());
  const attempt = {
    channel,
    delivery: newDelivery(channel, notice.key, notice, now()),
    revision,
    leasedUntil: null,
  };
  const report = await sendOnce(attempt, now);
  const part = { alertIds: [], channelId: id, deliveries: isPending };
  await changeAlerting(db, now(), (apply) => apply({ type: 'test ended', attempt, report }, part));
  return { delivered: report.outcome === 'delivered', result: report.result };
}
