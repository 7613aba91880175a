import { RequestError } from '../../model/errors';
import { newId } from '../../model/ids';
import { iso, MINUTE } from '../../model/time';
import type { Db } from '../../store/db/database';
import type { AlertFacts } from '../facts';
import type { AlertSetup } from '../settings/setup';
import { readChannels } from '../settings/stored';
import { attempt, LEASE_MS } from './dispatcher';
import { enqueue, recordAttempt } from './outbox';
import type { Notice } from './plan';

function testNotice(baseUrl: string, now: number): Notice {
  const [key, at, url] = [newId(), iso(now), `${baseUrl}/alerts/channels`];
  const facts: AlertFacts = {
    id: key,
    server: 'tailwatch-test',
    environment: 'default',
    state: 'firing',
    rule: 'timeout_spike',
    rules: ['timeout_spike'],
    severity: 'critical',
    escalated: false,
    summary: 'This is a test of the channel. Nothing is wrong.',
    tool: null,
    count: 0,
    of: 0,
    baseline: null,
    since: at,
    firedAt: at,
    resolvedAt: null,
    version: null,
    url,
  };
  return { type: 'alert.test', timestamp: at, key, repeat: false, alerts: [facts], url };
}

/** Sends a test message once, and says how that went. */
export async function tryChannel(
  db: Db,
  setup: AlertSetup,
  id: string,
  now: () => number,
): Promise<{ delivered: boolean; result: string }> {
  const channel = (await readChannels(db, setup)).find((one) => one.id === id);
  if (!channel) throw new RequestError(404, 'there is no channel with this id');
  const notice = testNotice(setup.baseUrl, now());
  const [delivery] = await enqueue(db, [{ channel, notice }], now(), now() + LEASE_MS);
  const verdict = await attempt(channel, delivery!, now);
  const delivered = verdict.state === 'delivered';
  await recordAttempt(db, delivery!, { ...verdict, state: delivered ? 'delivered' : 'failed' }, now());
  // The test opens a real incident there. It closes once the phone has had time to ring.
  if (delivered && channel.type === 'pagerduty')
    await enqueue(db, [{ channel, notice: { ...notice, type: 'alert.resolved' } }], now(), now() + MINUTE);
  return { delivered, result: verdict.result };
}
