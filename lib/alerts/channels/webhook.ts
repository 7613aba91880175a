/** A JSON request in the form of Standard Webhooks. */
import { Webhook } from 'standardwebhooks';
import { z } from 'zod';
import { urlSetting } from '../message/address';
import type { ChannelType } from '../message/channel-type';
import { summaryOf, worstOf } from '../message/notice';

// Receivers' libraries decode the secret, so any other text would give a signature that nothing verifies.
const base64Secret = z
  .string()
  .max(200)
  .refine(
    (given) => given !== 'whsec_' && z.base64().safeParse(given.replace(/^whsec_/, '')).success,
    'must be base64, with or without whsec_ before it: make one with `openssl rand -base64 32`',
  );

export const webhook: ChannelType<{ url: string; secret?: string }> = {
  name: 'webhook',
  label: 'Webhook',
  noun: 'a webhook',
  settings: {
    url: { ...urlSetting, hint: 'It gets JSON, signed as Standard Webhooks.' },
    secret: {
      schema: base64Secret,
      label: 'Signing secret',
      hint: 'Copy it to the receiver now. It is never shown again, and nor is the URL.',
      signingKeyPrefix: 'whsec_',
    },
  },
  environment: {
    id: 'environment',
    variables: { url: 'TAILWATCH_WEBHOOK_URL', secret: 'TAILWATCH_WEBHOOK_SECRET' },
  },
  // A 400 is retried at the usual pace, since it may be a bug in the receiver that someone will mend.
  refusesWith: [410],
  acknowledgements: 'if asked',
  format(notice, { url, secret }, { id, now }) {
    const { type, timestamp, key, repeat, alerts } = notice;
    const group = alerts.length > 1 && { servers: alerts.map(({ server }) => server), alerts };
    const body = JSON.stringify({
      type,
      timestamp,
      data: { ...worstOf(notice), id: key, summary: summaryOf(notice), url: notice.url, repeat, ...group },
    });
    const headers = {
      'webhook-id': `msg_${id}`,
      'webhook-timestamp': String(Math.floor(now / 1_000)),
      ...(secret && { 'webhook-signature': new Webhook(secret).sign(`msg_${id}`, new Date(now), body) }),
    };
    return { url, headers, body };
  },
};
