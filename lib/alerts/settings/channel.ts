import { urlToHttpOptions } from 'node:url';
import { z } from 'zod';
import { choice, field, InputError, list, number, parse, text } from '../../model/input';
import { isRefusedHost } from '../deliver/address';
import { CHANNEL_TYPES, type ChannelType, SEVERITIES, type Severity } from '../rules';

/** An empty list takes everything, but for the environments that are not meant to page. */
export interface Route {
  environments: string[];
  servers: string[];
  severities: Severity[];
}

export interface ChannelSetting extends Route {
  name: string;
  type: ChannelType;
  url?: string;
  /** Signs a webhook. */
  secret?: string;
  routingKey?: string;
  repeatMinutes: number;
}

/** Only what was set in the browser can be changed there. */
export type Source = 'browser' | 'file' | 'environment';
export type Channel = ChannelSetting & { id: string; source: Source };
/** What the API says of a channel. */
export type ChannelView = Omit<Channel, 'url' | 'secret' | 'routingKey'> & { signed: boolean };

function hasDecodableUser(url: string): boolean {
  try {
    return !URL.canParse(url) || !!urlToHttpOptions(new URL(url));
  } catch {
    return false;
  }
}

export const address = z
  .url({ protocol: /^https?$/, error: 'must be an http or https address' })
  .max(2_000)
  .refine(
    (url) => !URL.canParse(url) || !isRefusedHost(new URL(url).hostname),
    'is a link-local address, which is refused',
  )
  .refine(hasDecodableUser, 'has a % in its user or password: write it as %25');

// Receivers' libraries decode the secret, so any other text would give a signature that nothing verifies.
export const secret = z
  .string()
  .max(200)
  .refine(
    (given) => given !== 'whsec_' && z.base64().safeParse(given.replace(/^whsec_/, '')).success,
    'must be base64, with or without whsec_ before it: make one with `openssl rand -base64 32`',
  );

export const channelSchema = z.strictObject({
  name: field(text(100)),
  type: field(choice(CHANNEL_TYPES)),
  url: field(address.optional()),
  secret: field(secret.optional()),
  routingKey: field(text(200).optional()),
  environments: list(text(200)).default([]),
  servers: list(text(200)).default([]),
  severities: list(choice(SEVERITIES)).default([]),
  repeatMinutes: field(number(z.number().int().min(1).max(10_080)).default(30)),
});

/** `old`: the channel that is being edited, whose secrets stand unless new ones are given. */
export function parseChannel(
  input: unknown,
  at: readonly PropertyKey[] = [],
  old?: ChannelSetting,
): ChannelSetting {
  const given = parse(channelSchema, input, at);
  const kept = old?.type === given.type ? old : undefined;
  // A routing key is sent as it is, so it must not follow a change of address.
  const routingKey = given.routingKey ?? (given.url ? undefined : kept?.routingKey);
  const channel = { ...given, url: given.url ?? kept?.url, secret: given.secret ?? kept?.secret, routingKey };
  const needed = channel.type === 'pagerduty' ? 'routingKey' : 'url';
  if (!channel[needed]) throw new InputError([...at, needed], 'is missing');
  if (channel.secret && channel.type !== 'webhook')
    throw new InputError([...at, 'secret'], 'is only for a webhook');
  if (channel.routingKey && channel.type !== 'pagerduty')
    throw new InputError([...at, 'routingKey'], 'is only for PagerDuty');
  return channel;
}

export function viewOfChannel({
  id,
  source,
  name,
  type,
  environments,
  servers,
  severities,
  repeatMinutes,
  secret: key,
}: Channel): ChannelView {
  return {
    id,
    source,
    name,
    type,
    environments,
    servers,
    severities,
    repeatMinutes,
    signed: key !== undefined,
  };
}
